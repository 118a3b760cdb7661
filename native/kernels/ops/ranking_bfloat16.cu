#include "kernels/ops/ranking.cuh"

UVEC_RANK_KERNEL(bfloat16, uvec::Bfloat16)
