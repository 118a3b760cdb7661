// GPU memory, from the GPU's private stream-ordered pool where it has one.
#include "memory/resource.h"
#include "memory/retirement.h"
#include "platform/error.h"
#include "platform/exit_guard.h"

namespace uvec {
namespace {

std::array<std::atomic<size_t>, kDeviceCount> unpooledBytes;

struct GpuMemory : Memory {
  GpuMemory(Gpu& owner, cu::Address start, size_t size) : bytes(size) {
    gpu = &owner;
    address = start;
    streamOrdered = gpu->pool != nullptr;
    if (!gpu->pool) unpooledBytes[gpu->device] += bytes;
  }

  // Errors are ignored: the GPU is lost or the process is ending, and either way the memory is gone.
  ~GpuMemory() override {
    if (gpu->pool) {
      makeCurrent(gpu->driver, gpu->context);
      gpu->driver.MemFreeAsync(address, gpu->streams().memory().handle);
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
    // The pool gives back only what it has seen freed.
    gpu->check(gpu->driver.StreamSynchronize(gpu->streams().memory().handle), "trimming");
    gpu->check(gpu->driver.MemPoolTrimTo(gpu->pool, 0), "trimming");
  }
};

struct GpuResources {
  GpuResources() {
    for (int device = 0; device < kDeviceCount; ++device) byDevice.emplace_back(device);
  }
  std::deque<GpuResource> byDevice;
};

}  // namespace

MemoryPtr allocateOnGpu(Caller& caller, Gpu& gpu, size_t bytes) {
  // A loop that allocates, launches and disposes runs far ahead of the GPU, and would fill it.
  if (retiringBytes(gpu.device) > gpu.totalBytes / 8 && awaitRetired(caller, gpu.device)) return nullptr;

  const uint64_t freedBefore = retiredCount(gpu.device) + releasedCount(gpu.device);
  gpu.bind();
  cu::Address address = 0;
  const cu::Result result =
      gpu.pool ? gpu.driver.MemAllocFromPoolAsync(&address, bytes, gpu.pool, gpu.streams().memory().handle)
               : gpu.driver.MemAlloc(&address, bytes);
  if (result == cu::kSuccess) return std::make_unique<GpuMemory>(gpu, address, bytes);
  if (result != cu::kOutOfMemory) gpu.check(result, "an allocation");

  size_t freeBytes = 0, total = 0;
  gpu.check(gpu.driver.MemGetInfo(&freeBytes, &total), "an allocation");
  const bool crowded = bytes <= total && freeBytes < bytes + 64 * MiB;  // a pool grows in steps of 32 MiB
  if (crowded && (awaitRetired(caller, gpu.device) || awaitReleased(caller, gpu.device))) return nullptr;
  if (retiredCount(gpu.device) + releasedCount(gpu.device) != freedBefore) return nullptr;  // room was made meanwhile

  Error error("OUT_OF_MEMORY", concat("cannot allocate ", formatBytes(bytes), " on ", deviceName(gpu.device), ": ",
                                      formatBytes(total - freeBytes), " of ", formatBytes(total),
                                      " are in use. Dispose vectors, or evict them from this device."));
  // Spilling and collecting free only our own memory, so they cannot help if others hold too much of the GPU.
  if (crowded && bytes <= freeBytes + gpuPool(gpu.device).reservedBytes()) error.crowdedDevice = gpu.device;
  throw error;
}

MemoryResource& gpuPool(int device) { return immortal<GpuResources>().byDevice[device]; }

}  // namespace uvec
