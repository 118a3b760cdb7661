#include "kernels/ops/scan.cuh"

using namespace uvec;

UVEC_SCAN_KERNELS(float16, Float16)
UVEC_SCAN_KERNELS(bfloat16, Bfloat16)
