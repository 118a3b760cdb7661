#include "kernels/ops/scan.cuh"

using namespace uvec;

UVEC_SCAN_KERNELS(1, u8)
UVEC_SCAN_KERNELS(2, u16)
