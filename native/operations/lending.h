// Giving the address of a range on the host to other libraries. See HostBlock::lend.
#pragma once

#include "residency/vector.h"

namespace uvec {

// Under a lease on the range. If its mirror is paged, this backs it, and adds to `lent` what has to live until the
// lease ends. It may add blockers although it is Done, and then the address must not be given out yet.
Status lendHostRange(Caller& caller, Vector& vector, Range range, std::vector<std::shared_ptr<void>>& lent);

}  // namespace uvec
