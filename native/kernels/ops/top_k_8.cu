#include "kernels/ops/top_k.cuh"

using namespace uvec;

UVEC_TOP_K_KERNELS(8, u64)
