#include "operations/lending.h"

namespace uvec {

Status lendHostRange(Caller& caller, Vector& vector, Range range, std::vector<std::shared_ptr<void>>& lent) {
  const VectorLock lock = vector.lock();
  vector.checkRange(range);
  if (range.empty() || (!vector.mirror(kHost) && vector.capacity() < Paging::current().fromBytes)) return Status::Done;
  const Mirror* mirror = vector.ensureMirror(caller, kHost, Ranges(&range, 1));
  if (!mirror) return Status::Busy;
  Allocation& allocation = *mirror->allocation;
  if (!allocation.paged()) return Status::Done;
  HostBlock& block = *allocation.memory().block;
  const Range addresses = range.shifted(mirror->address());
  // Timeouts leave the unpinning out. It would wait for the range's own queued work too, which they must not.
  if (block.isSplit(addresses) && vector.blockOnUses(caller, range, ~DeviceMask{0})) return Status::Busy;
  const Range backed = allocation.backedAround(range.shifted(mirror->offset)).shifted(allocation.memory().address);
  lent.push_back(block.lend(addresses, backed, caller.blockers));
  return Status::Done;
}

}  // namespace uvec
