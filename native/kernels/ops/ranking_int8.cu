#include "kernels/ops/ranking.cuh"

UVEC_RANK_KERNEL(int8, signed char)
