// Bringing a mirror up to date. The caller holds the mirror's copy lock during the call.
#pragma once

#include <optional>

#include "operations/device_copy.h"

namespace uvec {

// Queues the copies of what is stale on `target` and not on its way there. With `onlyFrom`, it copies only what no
// other device than that holds.
Status refreshMirror(Caller& caller, const VectorPtr& vector, Range range, int target, std::optional<int> onlyFrom,
                     CopyPurpose purpose);

// Queues the copy of a range that has been written to the device that the vector is kept on. The caller's write lease
// stands in for the copy lock. It never waits or throws: a copy that cannot be made leaves that mirror stale.
void refreshKeepOnCopy(Caller& caller, const VectorPtr& vector, Range range);

}  // namespace uvec
