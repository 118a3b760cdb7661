#include "kernels/ops/ranking.cuh"

UVEC_RANK_KERNEL(float64, double)
