#include "memory/gpu_shortage.h"

#include "memory/paged.h"
#include "memory/retirement.h"
#include "memory/usage.h"
#include "platform/error.h"

namespace uvec {

GpuRequest::GpuRequest(Caller& caller, Gpu& gpu, size_t bytes)
    : caller_(caller), gpu_(gpu), bytes_(bytes), freedBefore_(freedCount()) {}

uint64_t GpuRequest::freedCount() const { return retiredCount(gpu_.device) + releasedCount(gpu_.device); }

bool GpuRequest::waitsForRetired() {
  return retiringBytes(gpu_.device) > gpu_.totalBytes / 8 && awaitRetired(caller_, gpu_.device);
}

void GpuRequest::retryOrFail(cu::Result result, size_t neededBytes, MemoryResource& other) {
  const int device = gpu_.device;
  if (result != cu::kOutOfMemory) gpu_.check(result, "an allocation");
  size_t freeBytes = 0, total = 0;
  gpu_.check(gpu_.driver.MemGetInfo(&freeBytes, &total), "an allocation");
  const bool crowded = neededBytes <= total && freeBytes < bytes_ + 64 * MiB;  // a pool grows in steps of 32 MiB
  if (crowded) {
    const size_t before = other.reservedBytes();
    gpuPager(device).trim();
    if (!gpu_.runsOnHost) gpuPool(device).trim();  // an emulated pool has no cache
    if (other.reservedBytes() < before) return;
    gpu_.check(gpu_.driver.MemGetInfo(&freeBytes, &total), "an allocation");
    if (awaitRetired(caller_, device) || awaitReleased(caller_, device)) return;
  }
  if (freedCount() != freedBefore_) return;  // room was made meanwhile

  Error error("OUT_OF_MEMORY", concat("cannot allocate ", formatBytes(neededBytes > total ? neededBytes : bytes_),
                                      " on ", deviceName(device), ": ", formatBytes(total - freeBytes), " of ",
                                      formatBytes(total), " are in use. ",
                                      neededBytes > total ? "Work on smaller views, one after another."
                                                          : "Dispose vectors, or evict them from this device."));
  // Spilling and collecting free only our own memory, so they cannot help if others hold too much of the GPU.
  if (crowded && neededBytes <= freeBytes + Usage::of(device).reservedBytes()) error.fullDevice = device;
  error.missingBytes = bytes_ - std::min(bytes_, freeBytes);
  throw error;
}

}  // namespace uvec
