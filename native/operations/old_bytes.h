// Memory is reused without being cleared, so the stale part of a mirror may hold another vector's bytes. The library's
// own operations set every byte that they overwrite. Users' code may not, so this comes ahead of it.
#pragma once

#include "residency/work.h"

namespace uvec {

// For prepared work. Sets to zero what an Overwrite operand would show of other vectors, once for each range of a mirror,
// and what is poisoned or lost in a Patch operand. It changes no validity. With a `stream`, the clearing is queued there.
// Without one, the memory must be the host's. A large clearing is then a job, and gives Busy.
// Work that becomes a job gets the clearing of what it patches in `leftToJob`, and calls that first.
Status clearOldBytes(Caller& caller, Work& work, Stream* stream, std::function<void()>* leftToJob = nullptr);

}  // namespace uvec
