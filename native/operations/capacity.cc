#include "operations/capacity.h"

#include "platform/error.h"

namespace uvec {
namespace {

bool hasAddresses(const Mirror& mirror, size_t capacity) {
  return capacity <= mirror.allocation->paged()->addressBytes;
}

bool blockOnUses(Caller& caller, Vector& vector, Range range, DeviceMask devices) {
  const auto matters = [&](const Use& use) { return (devices & maskOf(use.device)) != 0; };
  const Event* polled = nullptr;
  vector.extents.forEach(range, [&](Range, Extent& extent) {
    vector.settle(extent, polled, matters);
    for (const Use& use : extent.uses) {
      if (matters(use)) addEvent(caller.blockers, use.event);
    }
  });
  vector.publish();
  return !caller.blockers.empty();
}

bool backNeeded(Caller& caller, Vector& vector, int device, Range needed) {
  if (needed.empty()) return true;
  const int kept = vector.keptOn;
  const Range upToEnd{0, needed.end};
  if (kept != kNoDevice && vector.mirror(kept) && !vector.ensureMirror(caller, kept, Ranges(&upToEnd, 1))) return false;
  return vector.ensureMirror(caller, device, Ranges(&needed, 1));
}

}  // namespace

std::optional<Status> findAddresses(Caller& caller, Vector& vector, size_t capacity) {
  const VectorLock lock = vector.lock();
  if (!vector.isPaged()) return std::nullopt;
  for (const Mirror& mirror : vector.mirrors()) {
    if (hasAddresses(mirror, capacity)) continue;
    if (blockOnUses(caller, vector, {0, vector.capacity()}, maskOf(mirror.device()))) return Status::Busy;
    if (!vector.relocate(mirror.device(), capacity)) return std::nullopt;
  }
  return Status::Done;
}

std::optional<Status> changeCapacity(Caller& caller, Vector& vector, size_t capacity, int device, Range needed) {
  const VectorLock lock = vector.lock();
  const size_t old = vector.capacity();
  const auto fits = [&](const Mirror& mirror) { return hasAddresses(mirror, capacity); };
  const bool becomesSmall = capacity < std::min(old, Paging::current().fromBytes);
  if (!vector.isPaged() || becomesSmall || !std::ranges::all_of(vector.mirrors(), fits)) return std::nullopt;
  if (capacity < vector.length() || needed.begin > needed.end || needed.end > capacity) {
    fail("RANGE", "a capacity of ", capacity, " bytes is too small.");
  }
  if (capacity < old && blockOnUses(caller, vector, {capacity, old}, ~DeviceMask{0})) return Status::Busy;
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
