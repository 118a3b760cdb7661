#include "kernels/ops/ranking.cuh"

UVEC_RANK_KERNEL(uint8, uvec::u8)
