#include "memory/usage.h"

#include "memory/resource.h"
#include "memory/retirement.h"
#include "platform/error.h"

namespace uvec {

Usage& Usage::of(int device) { return immortal<std::array<Usage, kDeviceCount>>()[device]; }

int Usage::device() const { return static_cast<int>(this - &of(0)); }

bool Usage::reserve(Caller& caller, size_t bytes) {
  const size_t limit = limit_;
  size_t used = used_;
  while (used + bytes <= limit) {
    const bool roomIsRetiring = used + bytes + retiringBytes(device()) > limit;
    if (roomIsRetiring && awaitRetired(caller, device())) return false;
    if (used_.compare_exchange_weak(used, used + bytes)) return true;
  }
  Error error("OUT_OF_MEMORY", concat("cannot allocate ", formatBytes(bytes), " on ", deviceName(device()), ": ",
                                      formatBytes(used), " of its limit of ", formatBytes(limit), " are in use. ",
                                      spills_ ? "Release leases, dispose" : "Dispose",
                                      " vectors, or raise the limit with setMemoryLimit()."));
  if (bytes <= limit) error.fullDevice = device();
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
  if (device() == kHost) fitHostCache();
}

Usage::Place Usage::addMirror(Entry entry) {
  Lock lock(mutex_);
  countedMirrors_ += entry.counted;
  return mirrors_.insert(mirrors_.end(), entry);
}

void Usage::removeMirror(Place place) {
  Lock lock(mutex_);
  countedMirrors_ -= place->counted;
  mirrors_.erase(place);
}

void Usage::reassign(Place place, size_t vectorId) {
  Lock lock(mutex_);
  place->vectorId = vectorId;
}

void Usage::touch(Place place) {
  if (!spills_) return;  // every launch comes here
  Lock lock(mutex_);
  mirrors_.splice(mirrors_.end(), mirrors_, place);
}

std::vector<size_t> Usage::leastRecentlyUsed(size_t count) {
  Lock lock(mutex_);
  std::vector<size_t> ids;
  for (auto at = mirrors_.begin(); at != mirrors_.end() && ids.size() < count; ++at) ids.push_back(at->vectorId);
  return ids;
}

MemoryStats Usage::stats() {
  Lock lock(mutex_);
  MemoryStats result{used_, 0, peak_, 0, countedMirrors_};
  lock.unlock();
  result.reservedBytes = poolOf(device()).reservedBytes();
  if (device() == kHost) result.pinnedBytes = HostBlock::pinnedBytes();
  return result;
}

void Usage::trim(Caller& caller) {
  awaitRetired(caller, device());  // for what it frees now; nobody waits for the rest
  poolOf(device()).trim();
}

}  // namespace uvec
