#include "kernels/ops/scan.cuh"

using namespace uvec;

UVEC_SCAN_KERNELS(4, u32)
UVEC_SCAN_KERNELS(8, u64)
