#include "kernels/ops/sort.cuh"

using namespace uvec;

UVEC_SORT_KERNELS(1, u8)
