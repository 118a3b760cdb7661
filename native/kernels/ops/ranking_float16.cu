#include "kernels/ops/ranking.cuh"

UVEC_RANK_KERNEL(float16, uvec::Float16)
