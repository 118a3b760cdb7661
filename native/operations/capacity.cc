#include "operations/capacity.h"

#include "platform/error.h"

namespace uvec {
namespace {

bool backNeeded(Caller& caller, Vector& vector, int device, Range needed) {
  if (needed.empty()) return true;
  const int kept = vector.keptOn;
  const Range upToEnd{0, needed.end};
  if (kept != kNoDevice && vector.mirror(kept) && !vector.ensureMirror(caller, kept, Ranges(&upToEnd, 1))) return false;
  return vector.ensureMirror(caller, device, Ranges(&needed, 1));
}

}  // namespace

std::optional<Status> findAddresses(Caller& caller, Vector& vector, size_t neededEnd, size_t capacity) {
  const VectorLock lock = vector.lock();
  if (!vector.isPaged()) return std::nullopt;
  for (const Mirror& mirror : vector.mirrors()) {
    if (neededEnd <= mirror.allocation->paged()->addressBytes) continue;
    if (vector.blockOnUses(caller, {0, vector.capacity()}, maskOf(mirror.device()))) return Status::Busy;
    if (!vector.relocate(mirror.device(), capacity)) return std::nullopt;
  }
  return Status::Done;
}

std::optional<Status> changeCapacity(Caller& caller, Vector& vector, size_t capacity, int device, Range needed) {
  const VectorLock lock = vector.lock();
  const size_t old = vector.capacity();
  const bool becomesSmall = capacity < std::min(old, Paging::current().fromBytes);
  if (!vector.isPaged() || becomesSmall) return std::nullopt;
  if (capacity < vector.length() || needed.begin > needed.end || needed.end > capacity) {
    fail("RANGE", "a capacity of ", capacity, " bytes is too small.");
  }
  if (needed.end > vector.addressableBytes()) {
    // What could never be backed must not wait for all leases, and take addresses, before it is refused.
    if (device != kHost && !caller.find(device)) return Status::Busy;
    const size_t most = Usage::of(device).mostBytes();
    if (needed.size() <= most) return std::nullopt;
    fail("OUT_OF_MEMORY", "cannot allocate ", formatBytes(needed.size()), " on ", deviceName(device),
         ", which can hold ", formatBytes(most), ". Ask for less, or raise its limit with setMemoryLimit().");
  }
  if (capacity < old && vector.blockOnUses(caller, {capacity, old}, ~DeviceMask{0})) return Status::Busy;
  // Only pieces within the capacity can be backed, so that comes first. Setting it back frees them again.
  vector.setCapacity(capacity);
  try {
    if (backNeeded(caller, vector, device, needed)) return Status::Done;
  } catch (...) {
    vector.setCapacity(old);
    throw;
  }
  vector.setCapacity(old);
  return Status::Busy;
}

}  // namespace uvec
