// A thread's place in a one-dimensional grid, for loops that stride over any amount of work.
#pragma once

#include "params.h"

namespace uvec {

__device__ inline u64 gridIndex() { return u64{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline u64 gridSize() { return u64{gridDim.x} * blockDim.x; }

}  // namespace uvec
