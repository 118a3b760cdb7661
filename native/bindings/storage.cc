// Bindings that give vectors their storage, and that change it.
#include <cstring>

#include "bindings/bind.h"
#include "bindings/shared_buffer.h"
#include "memory/wrapped.h"
#include "operations/capacity.h"
#include "operations/operations.h"

namespace uvec {
namespace {

// Registers a vector and gives its anchor, after `finish` has set it up; or true, if a `spare` anchor has been named.
// The results are its id and the anchor's number.
template <class Finish>
Napi::Value introduce(Session& session, size_t length, size_t capacity, int home, Numbers results, Finish&& finish,
                      std::optional<double> spare = {}) {
  setResults(results, {0, 0});
  const VectorPtr vector = registerVector(session, length, capacity, home);
  try {
    finish(*vector);
    if (vector->exposed) session.reportCharge();
    if (spare) {
      reuseAnchor(toSize(*spare), vector->id);
      setResults(results, {vector->id, toSize(*spare)});
      return Napi::Boolean::New(session.env, true);
    }
    std::byte* anchor = createAnchor(vector->id);
    setResults(results, {vector->id, anchorNumber(anchor)});
    return newAnchorBuffer(session.env, anchor, dropAnchor);
  } catch (...) {
    disposeVector(vector->id);
    throw;
  }
}

// Returns what `introduce` does, or a Busy status. The third result tells whether the memory is all zero. If the
// memory is paged, only `backedBytes` are taken now.
Napi::Value create(Session& session, DeviceNumber device, size_t length, size_t capacity, size_t backedBytes,
                   ArenaPtr arena, size_t role, Numbers results, std::optional<double> spare) {
  const bool counted = role != kBuffer;
  if (length > capacity) fail("RANGE", "a length of ", length, " bytes exceeds the capacity.");
  const bool fromPool = capacity > 0 && !arena;  // which starts and binds the GPU by itself
  if (device != kHost && !fromPool && !session.use(device)) return toJavaScript(session, Status::Busy);
  std::shared_ptr<Allocation> first;
  if (capacity > 0) {
    const bool inArena = arena && arena->device == device;
    MemoryResource* whole = inArena               ? arena.get()
                            : role == kExportable ? &exportableResource(device)
                            : !counted            ? &poolOf(device)
                                                  : nullptr;
    first = whole ? Allocation::create(session, *whole, capacity, counted)
                  : Allocation::forMirror(session, device, capacity, {0, std::min(backedBytes, capacity)});
    if (!first) return toJavaScript(session, Status::Busy);
  }
  // Clearing a few cache lines takes far less than the call that would otherwise do it.
  const bool clears = fromPool && device == kHost && capacity <= 256 && !first->paged();
  if (clears) std::memset(toPointer<void>(first->memory().address), 0, capacity);
  setResults(results, {0, 0, !first || clears || first->memory().zeroed});
  return introduce(
      session, length, capacity, device, results,
      [&](Vector& vector) {
        const VectorLock lock = vector.lock();
        vector.arena = arena;
        vector.counted = counted;
        vector.exposed = role == kExposed;
        vector.publications = role == kExportable;
        if (first) vector.adopt(std::move(first));
      },
      spare);
}

// A CUstream is a pointer that the driver follows, so only a handle that cannot be one is told from a stream.
cu::Stream checkForeignStream(Gpu& gpu, uint64_t handle) {
  constexpr uint64_t kLastDefaultStream = 2;  // 0, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD
  const bool mayBeStream = handle <= kLastDefaultStream || (handle % alignof(void*) == 0 && isMapped(handle));
  const cu::Stream stream = toPointer<CUstream_st>(handle);
  int capture = cu::kNotCapturing;
  const cu::Result result = mayBeStream ? gpu.driver.StreamIsCapturing(stream, &capture) : cu::kInvalidHandle;
  if (cu::isFatal(result)) gpu.check(result, "looking at the given stream");
  if (result == cu::kInvalidHandle) fail("ARGUMENT", "stream is not a CUstream of ", deviceName(gpu.device), ".");
  if (result != cu::kSuccess || capture != cu::kNotCapturing) {
    fail("ARGUMENT", "stream is part of a graph capture, so its work does not run now. End the capture first.");
  }
  return stream;
}

// The session's `onEnded` gets `key` after the last use. A `stream` that is undefined means no work to wait for.
Napi::Value wrap(Session& session, DeviceNumber device, Napi::Value address, size_t bytes, Napi::Value stream,
                 size_t key, Numbers results) {
  if (device == kHost) fail("DEVICE", "only GPU memory can be wrapped. Copy host memory with UVec.from().");
  Gpu* gpu = session.use(device);
  if (!gpu) return toJavaScript(session, Status::Busy);
  auto memory = std::make_unique<WrappedMemory>(*gpu, toDeviceAddress(address), bytes);
  WrappedMemory& foreign = *memory;
  const auto allocation = std::make_shared<Allocation>(device, std::move(memory), 0);
  EventPtr ready;
  if (!stream.IsUndefined()) ready = session.stream(*gpu).follow(checkForeignStream(*gpu, toDeviceAddress(stream)));

  const Napi::Value anchor = introduce(session, bytes, bytes, device, results, [&](Vector& vector) {
    const VectorLock lock = vector.lock();
    vector.adopt(allocation);
    if (ready) vector.extents.update({0, bytes}, [&](Range, Extent& extent) { extent.add({ready, device, true}); });
  });
  // Last, so that a refused call leaves the memory with its owner.
  foreign.abandoned = session.abandonedWraps;
  foreign.onRelease = session.messenger(key);
  return anchor;
}

// Makes a vector over a range of the memory that the session has imported under that key.
Napi::Value borrow(Session& session, size_t key, DeviceNumber device, bool writable, size_t begin, size_t end,
                   Numbers results) {
  const auto allocation = session.ipc().imports(key).map(session, device, writable, {begin, end});
  if (!allocation) return toJavaScript(session, Status::Busy);
  return introduce(session, end - begin, end - begin, device, results, [&](Vector& vector) {
    const VectorLock lock = vector.lock();
    vector.adoptBorrowed(allocation, begin);
    vector.exposed = true;
  });
}

// Returns the flags that are named in src/residency/move.ts.
size_t sharingOf(Session&, VectorPtr vector) {
  const VectorLock lock = vector->lock();
  return (vector->publications > 0) | vector->hasMirrorFrom(Memory::Origin::Exportable) << 1 | vector->needsMove() << 2;
}

size_t abandonedWraps(Session& session) { return *session.abandonedWraps; }

// Makes a vector over part of the memory of `whole`, which is to be disposed before anybody uses either.
Napi::Value carve(Session& session, VectorPtr whole, size_t begin, size_t end, Numbers results) {
  VectorLock held = whole->lock({begin, end});
  const int home = whole->home;
  held.unlock();
  return introduce(session, end - begin, end - begin, home, results, [&](Vector& part) {
    const auto locks = lockBoth(*whole, part);
    part.takePartOf(*whole, {begin, end});
  });
}

// Marks a new vector as finished. From now on every access takes a lease, so it may be spilled.
// Only now can it become garbage, so the library's temporaries and the new storage of growth start no collection.
void expose(Session& session, VectorPtr vector) {
  vector->exposed = true;
  session.reportCharge();
}

// The results are its capacity, the device that it was made on, whether all of its mirrors are paged, the mask of
// the devices that have one, and how long it can be without another capacity or other addresses.
void describeStorage(Session&, VectorPtr vector, Numbers results) {
  const VectorLock lock = vector->lock();
  DeviceMask mirrored = 0;
  for (const Mirror& mirror : vector->mirrors()) mirrored |= maskOf(mirror.device());
  setResults(results, {vector->capacity(), static_cast<size_t>(vector->home), vector->isPaged(), mirrored,
                       std::min(vector->capacity(), vector->addressableBytes())});
}

Napi::Value statusOrFalse(Session& session, std::optional<Status> status) {
  return status ? toJavaScript(session, *status) : toJavaScript(session, false);
}

Napi::Value relocate(Session& session, VectorPtr vector, size_t neededEnd, size_t capacity) {
  return statusOrFalse(session, findAddresses(session, *vector, neededEnd, std::max(neededEnd, capacity)));
}

Napi::Value setCapacity(Session& session, VectorPtr vector, size_t capacity, DeviceNumber device, size_t begin,
                        size_t end) {
  return statusOrFalse(session, changeCapacity(session, *vector, capacity, device, {begin, end}));
}

// Sets the length, and makes what lies past the `kept` bytes valid on `device` without copying anything in. It is one
// call because those bytes may be within the old length, so a thread must not die between the two.
Status resize(Session& session, VectorPtr vector, size_t kept, size_t length, DeviceNumber device) {
  const Operand rest{vector, {kept, length}, device, Mode::Overwrite};
  const Status status = kept == length ? Status::Done : openOperands(session, device, {rest}, device != kHost, true);
  if (status != Status::Done) return status;
  const VectorLock lock = vector->lock();
  vector->setLength(length);
  return status;
}

void swapStorage(Session&, VectorPtr first, VectorPtr second) {
  if (first == second) return;
  const auto locks = lockBoth(*first, *second);
  first->swapStorage(*second);
}

}  // namespace

void exportStorage(Exports& exports) {
  exports.add<create>("storage", "create");
  exports.add<wrap>("storage", "wrap");
  exports.add<abandonedWraps>("storage", "abandonedWraps");
  exports.add<borrow>("storage", "borrow");
  exports.add<sharingOf>("storage", "sharingOf");
  exports.add<carve>("storage", "carve");
  exports.add<expose>("storage", "expose");
  exports.add<describeStorage>("storage", "describeStorage");
  exports.add<relocate>("storage", "relocate");
  exports.add<setCapacity>("storage", "setCapacity");
  exports.add<resize>("storage", "resize");
  exports.add<swapStorage>("storage", "swap");
}

}  // namespace uvec
