// Bindings for the end of vectors, and for what is known about them.
#include <cstring>

#include "bindings/bind.h"
#include "bindings/shared_buffer.h"
#include "operations/eviction.h"
#include "platform/process.h"
#include "residency/guard_copies.h"

namespace uvec {
namespace {

size_t identify(Session&, Bytes anchor) { return anchor.size() == 1 ? anchoredVector(anchor.data()) : 0; }
void dispose(Session& session, size_t id) {
  const int64_t before = *session.charge;
  disposeVector(id);
  session.noteDisposed(before - *session.charge);
}
void finishDispose(Session&, size_t slot) { finishDisposal(slot); }

void readTransfers(Session&, VectorPtr vector, Numbers results) {
  const VectorLock lock = vector->lock();
  const auto [toHost, toDevice] = vector->extras().transfers;
  setResults(results, {toHost.count, toHost.bytes, toDevice.count, toDevice.bytes});
}

// Gives the number of parts of the range that differ in validity. For as many as fit, the results are the end,
// the mask of devices where it is valid (with bit 30 if it is poisoned), and the device to copy it from.
size_t describe(Session&, VectorPtr vector, size_t begin, size_t end, Numbers results) {
  const VectorLock lock = vector->lock();
  // A caller without a lease may be a moment behind another thread that has shrunk the vector.
  const Range range = Range{begin, end}.upTo(vector->capacity());
  size_t count = 0;
  std::pair<DeviceMask, DeviceMask> last;
  vector->forEachSettled(range, writesHost, [&](Range part, Extent& extent) {
    std::pair facts{extent.valid | DeviceMask{extent.poisoned} << 30, static_cast<DeviceMask>(extent.source())};
    if (count == 0 || facts != last) ++count;
    last = facts;
    if (count * 3 <= results.size()) setResults(results.subspan(count * 3 - 3), {part.end, facts.first, facts.second});
  });
  return count;
}

size_t beginOfLastExtents(Session&, VectorPtr vector, size_t count) {
  const VectorLock lock = vector->lock();
  return vector->extents.beginOfLast(count, vector->length());
}

// Also backs the range, if the mirror is paged.
Status makeMirror(Session& session, VectorPtr vector, DeviceNumber device, size_t begin, size_t end) {
  const VectorLock lock = vector->lock();
  const Range range = Range{begin, end}.upTo(vector->capacity());
  return vector->capacity() == 0 || vector->ensureMirror(session, device, Ranges(&range, 1)) ? Status::Done
                                                                                             : Status::Busy;
}

// Returns 0 if there is no mirror.
Napi::Value mirrorAddress(Session& session, VectorPtr vector, DeviceNumber device) {
  VectorLock lock = vector->lock();
  const Mirror* mirror = vector->mirror(device);
  const uint64_t address = mirror ? mirror->address() : 0;
  lock.unlock();
  return Napi::BigInt::New(session.env, address);
}

// Returns 0 unless the mirror can free pieces.
size_t pieceBytes(Session&, VectorPtr vector, DeviceNumber device) {
  const VectorLock lock = vector->lock();
  const Mirror* mirror = vector->mirror(device);
  return mirror && mirror->isPaged ? mirror->allocation->paged()->pieceBytes : 0;
}

// Call this before the operands' host addresses are given out. It holds until `returnAddresses`, or the next call.
Status lendAddresses(Session& session, size_t key, Numbers numbers, size_t count) {
  std::vector<std::shared_ptr<void>> lent;
  for (const Operand& operand : toOperands(numbers, count, kHost)) {
    if (operand.vector->lendOnHost(session, operand.range, lent) != Status::Done) return Status::Busy;
  }
  if (!lent.empty()) session.lentAddresses[key] = std::move(lent);
  return session.blockers.empty() ? Status::Done : Status::Busy;
}

void returnAddresses(Session& session, size_t key) { session.lentAddresses.erase(key); }

// The buffer that the host mirror lies in. The result is its offset there.
Napi::Value hostBuffer(Session& session, VectorPtr vector, Numbers results) {
  VectorLock lock = vector->lock();
  const Mirror* mirror = vector->mirror(kHost);
  if (!mirror) fail("ARGUMENT", "the vector has no host mirror.");
  const auto pages = mirror->allocation->memory().block->pages;
  setResults(results, {mirror->address() - toAddress(pages->data())});
  lock.unlock();
  return sharedBufferOver(session.env, pages);
}

// Frees those pieces of a paged mirror, or without them the whole mirror.
Status drop(Session& session, VectorPtr vector, DeviceNumber device, std::optional<double> begin,
            std::optional<double> end) {
  return evict(session, *vector, device,
               begin && end ? std::optional(Range{toSize(*begin), toSize(*end)}) : std::nullopt);
}

// New storage is marked as lost where the old storage was lost with its GPU.
void markDamaged(Session&, VectorPtr vector, size_t begin, size_t end, bool isPoisoned, bool isLost) {
  const VectorLock lock = vector->lock({begin, end});
  if (isLost) vector->extents.update({begin, end}, [](Range, Extent& extent) { extent.valid = 0; });
  vector->setPoisoned({begin, end}, isPoisoned);
}

// The contents must be final first, and so out of the reach of a borrower that was cut off.
Status clearPoison(Session& session, VectorPtr vector, size_t begin, size_t end) {
  const VectorLock lock = vector->lock({begin, end});
  if (vector->isCutOff({begin, end})) vector->failUntilMoved();
  if (vector->wasCutOff && vector->blockOnUses(session, {begin, end}, ~DeviceMask{0})) return Status::Busy;
  vector->setPoisoned({begin, end}, false);
  return Status::Done;
}

// Returns null if the vector has no keepOn device, or has ended.
Napi::Value keptOn(Session& session, size_t id) {
  const VectorPtr vector = findVector(id);
  const int device = vector ? vector->keptOn.load() : kNoDevice;
  return device == kNoDevice ? session.env.Null() : Napi::Number::New(session.env, device);
}

// The caller holds a lease on all of the vector. The mirror exists already.
void setKeptOn(Session&, VectorPtr vector, std::optional<double> device) {
  const VectorLock lock = vector->lock();
  vector->keptOn = static_cast<int8_t>(device ? toDevice(*device) : kNoDevice);
  vector->publish();
}

// Blocks the caller on the queued work that writes a mirror. Unlike `probe`, it accepts poisoned and lost ranges.
Status blockOnWrites(Session& session, VectorPtr vector, DeviceNumber device) {
  const VectorLock lock = vector->lock();
  const auto writesMirror = [&](const Use& use) { return use.writes && use.device == device; };
  bool stale = false;
  vector->forEachSettled({0, vector->length()}, writesMirror, [&](Range, Extent& extent) {
    stale |= extent.valid != 0 && !extent.poisoned && !(extent.valid & maskOf(device));
    for (const Use& use : extent.uses) {
      if (writesMirror(use)) addEvent(session.blockers, use.event);
    }
  });
  if (stale) vector->reportFailure();
  return stale ? Status::Stale : session.blockers.empty() ? Status::Done : Status::Busy;
}

void guardRange(Session&, VectorPtr vector, size_t begin, size_t end) {
  const VectorLock lock = vector->lock({begin, end});
  takeGuardCopy(*vector, {begin, end});
}

// Returns the position of the first byte that was written outside a lease, or -1.
Napi::Value strayWrite(Session& session, VectorPtr vector, size_t begin, size_t end) {
  VectorLock lock = vector->lock({begin, end});
  const auto position = findStrayWrite(*vector, {begin, end});
  lock.unlock();
  return Napi::Number::New(session.env, position ? static_cast<double>(*position) : -1);
}

}  // namespace

void exportVectors(Exports& exports) {
  exports.add<identify>("storage", "identify");
  exports.add<dispose>("storage", "dispose");
  exports.add<finishDispose>("storage", "finishDispose");
  exports.add<readTransfers>("residency", "transfers");
  exports.add<describe>("residency", "describe");
  exports.add<beginOfLastExtents>("residency", "beginOfLastExtents");
  exports.add<makeMirror>("residency", "makeMirror");
  exports.add<mirrorAddress>("residency", "mirrorAddress");
  exports.add<hostBuffer>("residency", "hostBuffer");
  exports.add<drop>("residency", "drop");
  exports.add<pieceBytes>("residency", "pieceBytes");
  exports.add<lendAddresses>("residency", "lendAddresses");
  exports.add<returnAddresses>("residency", "returnAddresses");
  exports.add<markDamaged>("residency", "markDamaged");
  exports.add<clearPoison>("residency", "clearPoison");
  exports.add<keptOn>("residency", "keptOn");
  exports.add<setKeptOn>("residency", "setKeptOn");
  exports.add<blockOnWrites>("residency", "blockOnWrites");
  exports.group("session")["checking"] = checking();
  exports.add<guardRange>("residency", "takeGuardCopy");
  exports.add<strayWrite>("residency", "findStrayWrite");
}

}  // namespace uvec
