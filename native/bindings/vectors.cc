// Bindings for the end of vectors, and for what is known about them.
#include <cstring>

#include "bindings/bind.h"
#include "bindings/shared_buffer.h"
#include "residency/guard_copies.h"

namespace uvec {
namespace {

size_t identify(Session&, Bytes anchor) { return anchor.size() == 1 ? anchoredVector(anchor.data()) : 0; }
void dispose(Session&, size_t id) { disposeVector(id); }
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
  const Event* polled = nullptr;
  std::pair<DeviceMask, DeviceMask> last;
  vector->extents.forEach(range, [&](Range part, Extent& extent) {
    vector->settle(extent, polled, [](const Use& use) { return use.writes && use.device == kHost; });
    std::pair facts{extent.valid | DeviceMask{extent.poisoned} << 30, static_cast<DeviceMask>(extent.source())};
    if (count == 0 || facts != last) ++count;
    last = facts;
    if (count * 3 <= results.size()) setResults(results.subspan(count * 3 - 3), {part.end, facts.first, facts.second});
  });
  vector->publish();
  return count;
}

size_t beginOfLastExtents(Session&, VectorPtr vector, size_t count) {
  const VectorLock lock = vector->lock();
  return vector->extents.beginOfLast(count, vector->length());
}

Status makeMirror(Session& session, VectorPtr vector, DeviceNumber device) {
  const VectorLock lock = vector->lock();
  return vector->capacity() == 0 || vector->ensureMirror(session, device) ? Status::Done : Status::Busy;
}

Mirror existingMirror(Vector& vector, int device) {
  const VectorLock lock = vector.lock();
  const Mirror* mirror = vector.mirror(device);
  return mirror ? *mirror : Mirror{};
}

// Zero if there is no mirror.
Napi::Value mirrorAddress(Session& session, VectorPtr vector, DeviceNumber device) {
  const Mirror mirror = existingMirror(*vector, device);
  return Napi::BigInt::New(session.env, mirror.allocation ? mirror.address() : 0);
}

// The buffer that the host mirror lies in. The result is its offset there.
Napi::Value hostBuffer(Session& session, VectorPtr vector, Numbers results) {
  const Mirror mirror = existingMirror(*vector, kHost);
  if (!mirror.allocation) fail("ARGUMENT", "the vector has no host mirror.");
  const auto& pages = mirror.allocation->memory().block->pages;
  setResults(results, {mirror.address() - toAddress(pages->data())});
  return sharedBufferOver(session.env, pages);
}

// Frees a mirror, unless it holds the only valid copy of something.
Status dropMirror(Session& session, VectorPtr vector, DeviceNumber device) {
  // A fault that nobody has noticed yet must not make a good mirror look spare.
  for (int other = kFirstEmulated; other < kDeviceCount; ++other) {
    Gpu* gpu = other == device ? nullptr : Gpu::ifStarted(other);
    if (gpu && existingMirror(*vector, other).allocation) gpu->probe();
  }
  const VectorLock lock = vector->lock();
  bool needed = false;
  const Event* polled = nullptr;
  vector->extents.forEach({0, vector->length()}, [&](Range, Extent& extent) {
    vector->settle(extent, polled, [](const Use& use) { return use.writes; });
    needed |= extent.valid == maskOf(device);
    if (!(extent.valid & maskOf(device))) return;
    for (const Use& use : extent.uses) {
      if (use.writes && use.device != device) session.blockOn(use.event);  // a copy that may yet fail
    }
  });
  vector->publish();
  if (needed) {
    vector->reportFailure();
    return Status::Stale;
  }
  if (!session.blockers.empty()) return Status::Busy;
  vector->dropMirror(device);
  return Status::Done;
}

void setPoisoned(Session&, VectorPtr vector, size_t begin, size_t end, bool poisoned) {
  const VectorLock lock = vector->lock();
  vector->checkRange({begin, end});
  vector->setPoisoned({begin, end}, poisoned);
}

// For new storage, in the place of a range of the old one that was lost with its GPU.
void markLost(Session&, VectorPtr vector, size_t begin, size_t end) {
  const VectorLock lock = vector->lock();
  vector->checkRange({begin, end});
  vector->extents.update({begin, end}, [](Range, Extent& extent) { extent.valid = 0; });
  vector->publish();
}

// Null if it is kept nowhere, or has ended.
Napi::Value keptOn(Session& session, size_t id) {
  const VectorPtr vector = findVector(id);
  const int device = vector ? vector->keptOn.load() : kNoDevice;
  return device == kNoDevice ? session.env.Null() : Napi::Number::New(session.env, device);
}

// Under a lease on all of the vector. The mirror exists already.
void setKeptOn(Session&, VectorPtr vector, std::optional<double> device) {
  const VectorLock lock = vector->lock();
  vector->keptOn = static_cast<int8_t>(device ? toDevice(*device) : kNoDevice);
  vector->publish();
}

// Blocks the caller on the queued work that writes a mirror. Unlike `probe`, it accepts poisoned and lost ranges.
Status blockOnWrites(Session& session, VectorPtr vector, DeviceNumber device) {
  const VectorLock lock = vector->lock();
  const auto writesMirror = [&](const Use& use) { return use.writes && use.device == device; };
  const Event* polled = nullptr;
  bool stale = false;
  vector->extents.forEach({0, vector->length()}, [&](Range, Extent& extent) {
    vector->settle(extent, polled, writesMirror);
    stale |= extent.valid != 0 && !extent.poisoned && !(extent.valid & maskOf(device));
    for (const Use& use : extent.uses) {
      if (writesMirror(use)) addEvent(session.blockers, use.event);
    }
  });
  vector->publish();
  if (stale) vector->reportFailure();
  return stale ? Status::Stale : session.blockers.empty() ? Status::Done : Status::Busy;
}

void guardRange(Session&, VectorPtr vector, size_t begin, size_t end) {
  const VectorLock lock = vector->lock();
  vector->checkRange({begin, end});
  takeGuardCopy(*vector, {begin, end});
}

// The byte's position, or -1.
Napi::Value strayWrite(Session& session, VectorPtr vector, size_t begin, size_t end) {
  VectorLock lock = vector->lock();
  vector->checkRange({begin, end});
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
  exports.add<dropMirror>("residency", "dropMirror");
  exports.add<setPoisoned>("residency", "setPoisoned");
  exports.add<markLost>("residency", "markLost");
  exports.add<keptOn>("residency", "keptOn");
  exports.add<setKeptOn>("residency", "setKeptOn");
  exports.add<blockOnWrites>("residency", "blockOnWrites");
  exports.group("session")["checking"] = checking();
  exports.add<guardRange>("residency", "takeGuardCopy");
  exports.add<strayWrite>("residency", "findStrayWrite");
}

}  // namespace uvec
