// The part of Vector that is about paged mirrors. A range is only ever valid on a device where it is backed.
#include "platform/error.h"
#include "residency/vector.h"

namespace uvec {
namespace {

// While it lives, a thread that is short of memory does not take the device's state for settled.
class InTransit : Immovable {
 public:
  explicit InTransit(int device) : usage_(Usage::of(device)) { usage_.noteInTransit(1); }
  ~InTransit() { usage_.noteInTransit(-1); }

 private:
  Usage& usage_;
};

}  // namespace

bool Vector::isPaged() const { return !arena && !mirrors_.empty() && std::ranges::all_of(mirrors_, &Mirror::isPaged); }

size_t Vector::addressableBytes() const {
  size_t bytes = SIZE_MAX;
  for (const Mirror& each : mirrors_) {
    if (const PagedMemory* paged = each.allocation->paged()) bytes = std::min(bytes, paged->addressBytes - each.offset);
  }
  return bytes;
}

bool Vector::back(Caller& caller, const Mirror& paged, Ranges parts) {
  Allocation& allocation = *paged.allocation;
  if (allocation.isBacked(Range{parts.front().begin, parts.back().end}.shifted(paged.offset))) return true;
  if (parts.back().end > addressableBytes()) fail("RANGE", "byte ", parts.back().end, " is past a mirror's addresses.");
  const InTransit inTransit(paged.device());
  for (const Range part : parts) {
    const Range wanted = part.shifted(paged.offset);
    if (allocation.isBacked(wanted)) continue;
    if (!allocation.back(caller, {wanted, paged.offset + capacity_, part.begin >= length_})) return false;
    if (paged.isPaged) Usage::of(paged.device()).order.touch(paged.place, allocation.piecesOf(part, capacity_));
  }
  return true;
}

void Vector::noteUse(const Mirror& used, Ranges parts) const {
  Usage& usage = Usage::of(used.device());
  if (!usage.spills()) return;
  if (!used.isPaged) return usage.order.touch(used.place);
  for (const Range part : parts) usage.order.touch(used.place, used.allocation->piecesOf(part, capacity_));
}

void Vector::dropPieces(int device, Range pieces) {
  const Mirror& paged = *mirror(device);
  const InTransit inTransit(device);
  extents.update(pieces.upTo(capacity_), [&](Range, Extent& extent) {
    extent.valid &= ~maskOf(device);
    extent.guarded &= device != kHost;
  });
  Usage::of(device).order.forget(paged.place, pieces);
  paged.allocation->unback(pieces);
  if (extras_) extras_->cleared[device].remove(pieces);
  publish();
}

void Vector::setCapacity(size_t capacity) {
  if (capacity == capacity_) return;
  for (const Mirror& each : mirrors_) {
    if (each.isPaged && capacity < capacity_) dropPieces(each.device(), {capacity, SIZE_MAX});
  }
  if (extras_ && extras_->guardCopy) {
    extents.update({0, capacity_}, [](Range, Extent& extent) { extent.guarded = false; });
    extras_->guardCopy = nullptr;
  }
  extents.resize(capacity);
  *charge_ += (capacity - capacity_) * mirrors_.size();
  capacity_ = capacity;
  publish();
}

Status Vector::lendOnHost(Caller& caller, Range range, std::vector<std::shared_ptr<void>>& lent) {
  const VectorLock held = lock(range);
  if (range.empty() || (!mirror(kHost) && capacity_ < Paging::current().fromBytes)) return Status::Done;
  const Mirror* host = ensureMirror(caller, kHost, Ranges(&range, 1));
  if (!host) return Status::Busy;
  Allocation& allocation = *host->allocation;
  if (!allocation.paged()) return Status::Done;
  HostBlock& block = *allocation.memory().block;
  const Range addresses = range.shifted(host->address());
  // Timeouts leave the unpinning out. It would wait for the range's own queued work too, which they must not.
  if (block.isSplit(addresses) && blockOnUses(caller, range, ~DeviceMask{0})) return Status::Busy;
  const Range backed = allocation.backedAround(range.shifted(host->offset)).shifted(allocation.memory().address);
  lent.push_back(block.lend(addresses, backed, caller.blockers));
  return Status::Done;
}

bool Vector::relocate(int device, size_t capacity) {
  if (!mirror(device)->allocation->relocate(capacity)) return false;
  if (device == kHost) ++header().hostVersion;
  return true;
}

}  // namespace uvec
