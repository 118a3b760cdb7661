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

// Small pieces that have been freed. Taking one again costs no call of the driver. A few may still have work queued on
// them, which spares a short operation the cost of retiring its result.
class SmallPieces {
 public:
  // An emulated pool keeps no cache, so that tests see every allocation.
  static bool suits(const Gpu& gpu, size_t bytes) { return gpu.pool && !gpu.runsOnHost && bytes <= kLargest; }
  static SmallPieces& of(int device) { return immortal<std::array<SmallPieces, kDeviceCount>>()[device]; }

  struct Piece {
    cu::Address address = 0;
    size_t bytes = 0;
    bool isUsable = false;  // its allocation has been waited for, so any stream may use it at once
    EventPtr work{};        // it must not be taken before this has ended
  };

  // The result's address is 0 if no idle piece of that size is cached.
  Piece take(size_t bytes) {
    std::unique_lock lock(mutex_);
    const auto isFit = [&](const Piece& piece) { return piece.bytes == bytes && isIdle(piece); };
    if (const auto last = std::ranges::find_if(pieces_.rbegin(), pieces_.rend(), isFit); last != pieces_.rend())
      return remove(std::next(last).base());
    // Asking the driver takes a microsecond, so it is asked only about the oldest, and only if no other will do.
    const auto oldest = std::ranges::find(pieces_, bytes, &Piece::bytes);
    const EventPtr work = oldest == pieces_.end() ? nullptr : oldest->work;
    lock.unlock();
    return work && work->ended() ? take(bytes) : Piece{};
  }

  bool hasRoomForBusy(size_t bytes) {
    const std::lock_guard lock(mutex_);
    return (bytes <= MiB || bytes_ + bytes <= kMostBytes) &&
           pieces_.size() - std::ranges::count_if(pieces_, isIdle) < kMostPieces / 2;
  }

  // Caches a piece, and returns the addresses of the idle pieces that it displaces.
  std::vector<cu::Address> keep(Piece piece) {
    const std::lock_guard lock(mutex_);
    bytes_ += piece.bytes;
    pieces_.push_back(std::move(piece));
    std::vector<cu::Address> displaced;
    while (pieces_.size() > kMostPieces || bytes_ > kMostBytes) {
      const auto idle = std::ranges::find_if(pieces_, isIdle);
      if (idle == pieces_.end()) break;
      displaced.push_back(remove(idle).address);
    }
    return displaced;
  }

  std::vector<Piece> takeAll() {
    const std::lock_guard lock(mutex_);
    bytes_ = 0;
    return std::exchange(pieces_, {});
  }

  // The driver's pool rounds up to this too.
  static constexpr size_t kGranule = 512;
  static constexpr size_t kLargest = 32 * MiB;

 private:
  static constexpr size_t kMostPieces = 32, kMostBytes = 128 * MiB;

  static bool isIdle(const Piece& piece) { return !piece.work || piece.work->known() != Event::State::Pending; }

  Piece remove(std::vector<Piece>::iterator found) {
    Piece taken = std::move(*found);
    pieces_.erase(found);
    bytes_ -= taken.bytes;
    return taken;
  }

  SmallMutex mutex_;
  std::vector<Piece> pieces_;
  size_t bytes_ = 0;
};

// Errors are ignored: the GPU is lost or the process is ending, and either way the memory is gone.
void freeToPool(Gpu& gpu, cu::Address address) {
  makeCurrent(gpu.driver, gpu.context);
  gpu.driver.MemFreeAsync(address, gpu.streams().memory().handle);
}

struct GpuMemory : Memory {
  GpuMemory(Gpu& owner, cu::Address start, size_t size, bool isUsable = false)
      : bytes(size), isCached(SmallPieces::suits(owner, size)) {
    gpu = &owner;
    address = start;
    streamOrdered = gpu->pool && !isUsable;
    if (!gpu->pool) unpooledBytes[gpu->device] += bytes;
  }

  void abandon(Events& work) override {
    if (!isCached || work.size() != 1 || !work[0]->gpu() || !SmallPieces::of(gpu->device).hasRoomForBusy(bytes)) return;
    lastWork = std::move(work[0]);
    work.clear();
  }

  ~GpuMemory() override {
    if (gpu->pool) {
      if (!isCached)
        freeToPool(*gpu, address);
      else
        for (const cu::Address freed : SmallPieces::of(gpu->device).keep({address, bytes, !streamOrdered, lastWork}))
          freeToPool(*gpu, freed);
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
  bool isCached;  // once it is freed
  EventPtr lastWork;
};

// Returns false if no piece was cached.
bool freeSmallPieces(Gpu& gpu) {
  const auto pieces = SmallPieces::of(gpu.device).takeAll();
  for (const auto& [address, bytes, isUsable, work] : pieces) {
    auto memory = std::make_unique<GpuMemory>(gpu, address, bytes);
    memory->isCached = false;
    retire(gpu.device, std::move(memory), bytes, work ? Events{work} : Events{});
  }
  return !pieces.empty();
}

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
