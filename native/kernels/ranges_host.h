// The host implementations of the kernels in ranges.cu.
#pragma once

#include "kernels/host_kernel.h"
#include "kernels/ranges.h"

namespace uvec {

void resetRanges(const RangesParams& params);
void checkRanges(const RangesParams& params);
void markRanges(const RangesParams& params);
void moveRanges(const RangesParams& params);

}  // namespace uvec
