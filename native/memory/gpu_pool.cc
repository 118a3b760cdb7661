// GPU memory, from the GPU's private stream-ordered pool where it has one.
#include "memory/gpu_shortage.h"
#include "memory/paged.h"
#include "memory/retirement.h"
#include "platform/error.h"
#include "platform/exit_guard.h"
#include "platform/small_mutex.h"

namespace uvec {
namespace {

std::array<std::atomic<size_t>, kDeviceCount> unpooledBytes;

// Small pieces that have been freed and that no work uses any more. Taking one again costs no call of the driver.
class SmallPieces {
 public:
  // An emulated pool keeps no cache, so that tests see every allocation.
  static bool suits(const Gpu& gpu, size_t bytes) { return gpu.pool && !gpu.runsOnHost && bytes <= kLargest; }
  static SmallPieces& of(int device) { return immortal<std::array<SmallPieces, kDeviceCount>>()[device]; }

  struct Piece {
    cu::Address address = 0;
    size_t bytes = 0;
    bool isUsable = false;  // its allocation has been waited for, so any stream may use it at once
  };

  // The result's address is 0 if no piece of that size is cached.
  Piece take(size_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(pieces_.rbegin(), pieces_.rend(), roundUp(bytes, kGranule), &Piece::bytes);
    if (found == pieces_.rend()) return {};
    const Piece taken = *found;
    pieces_.erase(std::next(found).base());
    return taken;
  }

  // Caches a piece, and returns the address of the piece that it displaces, or 0.
  cu::Address keep(cu::Address address, size_t bytes, bool isUsable) {
    const std::lock_guard lock(mutex_);
    pieces_.push_back({address, roundUp(bytes, kGranule), isUsable});
    return pieces_.size() > kMostPieces ? takeOldestLocked() : 0;
  }

  cu::Address takeOldest() {
    const std::lock_guard lock(mutex_);
    return pieces_.empty() ? 0 : takeOldestLocked();
  }

  // The driver's pool rounds up to this too.
  static constexpr size_t kGranule = 512;
  static constexpr size_t kLargest = MiB;

 private:
  static constexpr size_t kMostPieces = 32;

  cu::Address takeOldestLocked() {
    const cu::Address address = pieces_.front().address;
    pieces_.erase(pieces_.begin());
    return address;
  }

  SmallMutex mutex_;
  std::vector<Piece> pieces_;
};

// Errors are ignored: the GPU is lost or the process is ending, and either way the memory is gone.
void freeToPool(Gpu& gpu, cu::Address address) {
  makeCurrent(gpu.driver, gpu.context);
  gpu.driver.MemFreeAsync(address, gpu.streams().memory().handle);
}

// Returns false if no piece was cached.
bool freeSmallPieces(Gpu& gpu) {
  bool any = false;
  for (; const cu::Address address = SmallPieces::of(gpu.device).takeOldest(); any = true) freeToPool(gpu, address);
  return any;
}

struct GpuMemory : Memory {
  GpuMemory(Gpu& owner, cu::Address start, size_t size, bool isUsable = false) : bytes(size) {
    gpu = &owner;
    address = start;
    streamOrdered = gpu->pool && !isUsable;
    if (!gpu->pool) unpooledBytes[gpu->device] += bytes;
  }

  ~GpuMemory() override {
    if (gpu->pool) {
      const cu::Address freed =
          SmallPieces::suits(*gpu, bytes) ? SmallPieces::of(gpu->device).keep(address, bytes, !streamOrdered) : address;
      if (freed) freeToPool(*gpu, freed);
      return;
    }
    unpooledBytes[gpu->device] -= bytes;
    releaseInBackground(gpu->device, [owner = gpu, start = address] {
      const ExitGuard exit(ExitGuard::kShort);
      makeCurrent(owner->driver, owner->context);
      owner->driver.MemFree(start);
    });
  }

  size_t bytes;
};

struct GpuResource : MemoryResource {
  using MemoryResource::MemoryResource;

  MemoryPtr allocate(Caller& caller, size_t bytes) override {
    Gpu* gpu = caller.find(device);
    return gpu ? allocateOnGpu(caller, *gpu, bytes) : nullptr;
  }

  size_t reservedBytes() override {
    Gpu* gpu = Gpu::ifStarted(device);
    if (!gpu) return 0;
    if (!gpu->pool) return unpooledBytes[device];
    uint64_t bytes = 0;
    enterDriver(gpu->driver);
    gpu->driver.MemPoolGetAttribute(gpu->pool, cu::kPoolReservedBytes, &bytes);
    return bytes;
  }

  void trim() override {
    Gpu* gpu = Gpu::ifStarted(device);
    if (!gpu || !gpu->pool || gpu->lost()) return;
    gpu->bind();
    freeSmallPieces(*gpu);
    // The pool gives back only what it has seen freed.
    gpu->check(gpu->driver.StreamSynchronize(gpu->streams().memory().handle), "trimming");
    gpu->check(gpu->driver.MemPoolTrimTo(gpu->pool, 0), "trimming");
  }
};

}  // namespace

MemoryPtr allocateOnGpu(Caller& caller, Gpu& gpu, size_t bytes) {
  // A loop of short operations then takes the same few pieces again and again.
  if (bytes <= SmallPieces::kLargest) freeEnded(gpu.device);
  if (SmallPieces::suits(gpu, bytes) && !gpu.lost()) {
    bytes = roundUp(bytes, SmallPieces::kGranule);
    if (const auto kept = SmallPieces::of(gpu.device).take(bytes); kept.address)
      return std::make_unique<GpuMemory>(gpu, kept.address, bytes, kept.isUsable);
  }
  GpuRequest request(caller, gpu, bytes);
  if (request.waitsForRetired()) return nullptr;
  gpu.bind();
  cu::Address address = 0;
  const cu::Result result =
      gpu.pool ? gpu.driver.MemAllocFromPoolAsync(&address, bytes, gpu.pool, gpu.streams().memory().handle)
               : gpu.driver.MemAlloc(&address, bytes);
  if (result == cu::kSuccess) return std::make_unique<GpuMemory>(gpu, address, bytes);
  if (result == cu::kOutOfMemory && freeSmallPieces(gpu)) return allocateOnGpu(caller, gpu, bytes);
  request.retryOrFail(result, bytes, gpuPager(gpu.device));
  return nullptr;
}

MemoryResource& gpuPool(int device) { return resourceOf<GpuResource>(device); }

}  // namespace uvec
