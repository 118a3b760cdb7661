// Bindings for statistics, limits and arenas.
#include <set>
#include <unordered_map>

#include "bindings/bind.h"
#include "bindings/shared_buffer.h"
#include "memory/host_cache.h"
#include "memory/marker.h"
#include "operations/eviction.h"
#include "platform/executor.h"
#include "platform/v8_calls.h"

namespace uvec {
namespace {

// As for vectors, JavaScript holds an arena through a byte that it sees as a SharedArrayBuffer.
struct ArenaAnchors {
  struct Entry {
    std::unique_ptr<std::byte> byte;
    ArenaPtr arena;
  };

  std::mutex mutex;
  std::unordered_map<const void*, Entry> byAddress;
};

void dropArenaAnchor(const void* address) {
  postCleanup(Pool::Compute, [address] {
    Locked<ArenaAnchors> anchors;
    const auto node = anchors->byAddress.extract(address);
    anchors.unlock();
  });
}

// The results are the arena's id, device, bytes and block size.
void describeArena(Session&, ArenaPtr arena, Numbers results) {
  if (!arena) fail("ARGUMENT", "that is not an arena.");
  setResults(results, {arena->id, static_cast<size_t>(arena->device), arena->bytes, arena->blockBytes});
}

Napi::Value anchorFor(Session& session, const ArenaPtr& arena) {
  auto byte = std::make_unique<std::byte>();
  std::byte* address = byte.get();
  Locked<ArenaAnchors> anchors;
  anchors->byAddress[address] = {std::move(byte), arena};
  anchors.unlock();
  return newAnchorBuffer(session.env, address, dropArenaAnchor);
}

// Returns the anchor of a new arena, or a Busy status.
Napi::Value createArena(Session& session, DeviceNumber device, size_t bytes, size_t blockBytes) {
  if (blockBytes == 0 || bytes == 0 || bytes % blockBytes != 0) fail("ARGUMENT", "an arena has whole blocks.");
  auto backing = Allocation::create(session, poolOf(device), bytes);
  if (!backing) return toJavaScript(session, Status::Busy);
  if (const EventPtr birth = backing->birth()) waitFor(birth);
  return anchorFor(session, std::make_shared<Arena>(std::move(backing), blockBytes));
}

// Pins through a GPU that is running, a real one if there is one. If none is, the first copy that needs it pins the
// arena.
Status pinArena(Session& session, ArenaPtr arena) {
  if (!arena || arena->device != kHost) fail("ARGUMENT", "only a host arena is pinned.");
  for (int device = kDeviceCount - 1; device > kHost; --device) {
    Gpu* gpu = Gpu::ifStarted(device);
    if (gpu && !gpu->lost()) return arena->pin(*gpu, session.blockers) ? Status::Done : Status::Busy;
  }
  return Status::Done;
}

// Returns the anchor of the vector's arena, or null if it has none.
Napi::Value arenaOf(Session& session, VectorPtr vector) {
  VectorLock lock = vector->lock();
  const ArenaPtr arena = vector->arena;
  lock.unlock();
  return arena ? anchorFor(session, arena) : session.env.Null();
}

// Returns false if the arena has been disposed.
bool arenaStats(Session&, ArenaPtr arena, Numbers results) {
  if (!arena) return false;
  endAbandonedVectors();
  const Arena::Stats stats = arena->stats();
  setResults(results, {stats.usedBytes, stats.largestGapBytes, stats.peakBytes});
  return !arena->disposed();
}

void disposeArena(Session&, ArenaPtr arena) {
  if (arena) arena->dispose();
}

void readMemoryStats(Session&, DeviceNumber device, Numbers results) {
  endAbandonedVectors();
  const MemoryStats stats = Usage::of(device).stats();
  setResults(results, {stats.usedBytes, stats.reservedBytes, stats.peakBytes, stats.pinnedBytes, stats.mirrors});
}

void setLimit(Session&, DeviceNumber device, size_t bytes, bool spill, bool collect) {
  Usage::of(device).setLimit(bytes, spill, collect);
}

void setCgroupBytes(Session&, size_t bytes) { hostCache().availableBytes = std::min(bytes, systemBytes()); }

void setPieceBytes(Session&, size_t bytes) { Paging::setPieceBytes(bytes); }

void markFreedMemory(Session&, bool marks) { marksFreedMemory = marks; }

// Tells whether a GPU could hold all of the operands at once. If none has a paged mirror there, it is assumed to.
bool hasRoomFor(Session&, DeviceNumber device, Numbers numbers, size_t count) {
  size_t neededBytes = 0, missingBytes = 0;
  bool isAnyPaged = false;
  for (const Operand& operand : toOperands(numbers, count, device)) {
    const VectorLock lock = operand.vector->lock();
    const Mirror* mirror = operand.vector->mirror(device);
    const size_t capacity = operand.vector->capacity();
    if (mirror && mirror->isPaged) {
      const Range pieces = mirror->allocation->piecesOf(operand.range.upTo(capacity), capacity);
      neededBytes += pieces.size();
      missingBytes += mirror->allocation->unbackedBytes(pieces);
      isAnyPaged = true;
    } else {
      const size_t bytes = capacity < Paging::current().fromBytes ? capacity : operand.range.size();
      neededBytes += bytes;
      missingBytes += mirror ? 0 : bytes;
    }
  }
  if (!isAnyPaged || missingBytes == 0) return true;
  Usage& usage = Usage::of(device);
  return usage.spills() ? neededBytes <= usage.mostBytes() : missingBytes <= usage.freeBytes();
}

void trim(Session& session, DeviceNumber device) {
  endAbandonedVectors();
  Usage::of(device).trim(session);
}

void trimSoon(Session&, DeviceNumber device) { Usage::of(device).trimSoon(); }

// Gives the number of candidates, which is as many as fit the results, or all. Each has four: the vector's id, the size
// of its pieces, and their begin and end.
size_t spillCandidates(Session&, DeviceNumber device, Numbers results) {
  if (!Usage::of(device).spills()) return 0;
  size_t count = 0;
  for (const auto& [id, piece, pieces] : findSpillCandidates(device, results.size() / 4)) {
    setResults(results.subspan(4 * count++), {id, piece, pieces.begin, pieces.end});
  }
  return count;
}

bool spills(Session&, DeviceNumber device) { return Usage::of(device).spills(); }

// Returns null while another thread is making or freeing a mirror there.
Napi::Value settledState(Session& session, DeviceNumber device) {
  const auto state = Usage::of(device).settledState();
  return state ? Napi::Number::New(session.env, *state) : session.env.Null();
}

// Whether all that counts against the device's limit is in mirrors of vectors under a lease, which are no garbage.
bool isAllLeased(int device) {
  constexpr size_t kMostToLookAt = 256;
  size_t leasedBytes = 0;
  std::set<size_t> seen;
  for (const auto& [id, run] : Usage::of(device).order.oldest(kMostToLookAt)) {
    const VectorPtr vector = findVector(id);
    if (!vector || !isLeased(id) || !seen.insert(id).second) continue;
    leasedBytes += vector->unsharedBytesOn(device);
  }
  return leasedBytes > 0 && leasedBytes == Usage::of(device).used();
}

// Frees garbage after a failed allocation on the device or in an arena. A collection stops the thread for as long as
// its heap is large, so it is left out where it is turned off or cannot help.
void freeAbandoned(Session&, DeviceNumber device, bool inArena) {
  if (Usage::of(device).collects() && (inArena || !isAllLeased(device))) v8::collectGarbage();
  endAbandonedVectors();
}

}  // namespace

template <>
ArenaPtr fromJavaScript(Napi::Value value) {
  if (value.IsUndefined()) return nullptr;
  const Bytes anchor = fromJavaScript<Bytes>(value);
  const Locked<ArenaAnchors> anchors;
  const auto found = anchors->byAddress.find(anchor.data());
  if (found == anchors->byAddress.end()) fail("ARGUMENT", "that is not an arena's handle of this process.");
  return found->second.arena;
}

void exportMemory(Exports& exports) {
  exports.add<createArena>("arenas", "createArena");
  exports.add<pinArena>("arenas", "pinArena");
  exports.add<describeArena>("arenas", "describeArena");
  exports.add<arenaOf>("arenas", "arenaOf");
  exports.add<arenaStats>("arenas", "arenaStats");
  exports.add<disposeArena>("arenas", "disposeArena");
  exports.add<readMemoryStats>("memory", "memoryStats");
  exports.add<setLimit>("memory", "setLimit");
  exports.add<setCgroupBytes>("memory", "setCgroupBytes");
  exports.add<setPieceBytes>("memory", "setPieceBytes");
  exports.add<markFreedMemory>("memory", "markFreedMemory");
  exports.add<hasRoomFor>("memory", "hasRoomFor");
  exports.add<trim>("memory", "trim");
  exports.add<trimSoon>("memory", "trimSoon");
  exports.add<spillCandidates>("memory", "spillCandidates");
  exports.add<spills>("memory", "spills");
  exports.add<settledState>("memory", "settledState");
  exports.add<freeAbandoned>("memory", "freeAbandoned");
}

}  // namespace uvec
