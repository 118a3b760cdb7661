#include "memory/usage.h"

#include "memory/exportable.h"
#include "memory/host_cache.h"
#include "memory/paged.h"
#include "memory/retirement.h"
#include "platform/error.h"

namespace uvec {

Usage& Usage::of(int device) { return immortal<std::array<Usage, kDeviceCount>>()[device]; }

int Usage::device() const { return static_cast<int>(this - &of(0)); }

bool Usage::reserve(Caller& caller, size_t bytes, size_t neededBytes) {
  const size_t limit = limit_;
  size_t used = used_;
  while (used + bytes <= limit) {
    const bool roomIsRetiring = used + bytes + retiringBytes(device()) > limit;
    if (roomIsRetiring && awaitRetired(caller, device())) return false;
    if (used_.compare_exchange_weak(used, used + bytes)) return true;
  }
  const bool canFit = neededBytes <= limit;
  const char* remedy = !canFit   ? "Work on less at a time"
                       : spills_ ? "Release leases, dispose vectors"
                                 : "Dispose vectors";
  Error error("OUT_OF_MEMORY",
              concat("cannot allocate ", formatBytes(canFit ? bytes : neededBytes), " on ", deviceName(device()), ": ",
                     formatBytes(used), " of its limit of ", formatBytes(limit), " are in use. ", remedy,
                     ", or raise the limit with setMemoryLimit()."));
  if (canFit) error.fullDevice = device();
  error.missingBytes = used + bytes - limit;
  throw error;
}

void Usage::confirm() {
  const size_t used = used_;
  size_t peak = peak_;
  while (peak < used && !peak_.compare_exchange_weak(peak, used)) {
  }
}

void Usage::release(size_t bytes) {
  used_ -= bytes;
  if (spills_ && bytes > 0) ++releases_;
}

std::optional<uint64_t> Usage::settledState() const {
  return inTransit_ == 0 ? std::optional(releases_.load()) : std::nullopt;
}

void Usage::setLimit(size_t bytes, bool spill, bool collect) {
  limit_ = bytes;
  spills_ = spill;
  collects_ = collect;
  if (device() == kHost) hostCache().fit();
}

// The free and the total bytes. A GPU that has not been started has no bounds that we know of.
static std::pair<size_t, size_t> physicalBytes(int device) {
  if (device == kHost) return {systemBytes(), systemBytes()};
  size_t free = SIZE_MAX / 2, total = SIZE_MAX;
  Gpu* gpu = Gpu::ifStarted(device);
  if (gpu && makeCurrent(gpu->driver, gpu->context) == cu::kSuccess) gpu->driver.MemGetInfo(&free, &total);
  return {free, total};
}

size_t Usage::mostBytes() const {
  const Gpu* gpu = Gpu::ifStarted(device());
  const bool isFixed = gpu && !gpu->runsOnHost;
  return std::min<size_t>(limit_, isFixed ? gpu->totalBytes : physicalBytes(device()).second);
}

size_t Usage::freeBytes() {
  const size_t used = used_, limit = limit_, reserved = reservedBytes();
  return std::min(limit - std::min(limit, used), physicalBytes(device()).first + reserved - std::min(reserved, used));
}

size_t Usage::reservedBytes() const {
  const int own = device();
  return poolOf(own).reservedBytes() + pagerOf(own).reservedBytes() + exportableResource(own).reservedBytes();
}

MemoryStats Usage::stats() {
  return {used_, reservedBytes(), peak_, device() == kHost ? HostBlock::pinnedBytes() : 0, order.countedMirrors()};
}

static void trimCaches(int device) {
  pagerOf(device).trim();
  poolOf(device).trim();
}

void Usage::trim(Caller& caller) {
  awaitRetired(caller, device());  // for what it frees now; nobody waits for the rest
  trimCaches(device());
}

void Usage::trimSoon() {
  releaseAfterRetired(device(), [number = device()] {
    try {
      trimCaches(number);
    } catch (const Error&) {
      // The GPU has been lost.
    }
  });
}

}  // namespace uvec
