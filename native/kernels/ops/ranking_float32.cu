#include "kernels/ops/ranking.cuh"

UVEC_RANK_KERNEL(float32, float)
