// The twins of the kernels in ranges.cu.
#pragma once

#include "kernels/core_host.h"
#include "kernels/ranges.h"

namespace uvec {

void resetRanges(const RangesParams& params);
void checkRanges(const RangesParams& params);
void markRanges(const RangesParams& params);
void moveRanges(const RangesParams& params);

const Twin* findRangeTwin(std::string_view name);

}  // namespace uvec
