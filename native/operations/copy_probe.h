// Copies that a job makes on the caller's behalf, because no host memory can be pinned. The call has returned by the
// time such a copy fails, so a GPU that refuses copies has to be found out before the target is given up.
#pragma once

#include "residency/work.h"

namespace uvec {

// Has a job download a few bytes of a prepared operand on a GPU. It is false, and the caller is blocked, until that has
// ended. Then it is true once, or throws what the download threw.
bool passesCopyProbe(Caller& caller, const Operand& onGpu);

// `copyNow`, for a job whose caller will not hear of a failure. The driver may refuse one copy and accept the next.
void copyWithRetries(Gpu* into, uint64_t target, Gpu* outOf, uint64_t source, size_t bytes);

}  // namespace uvec
