#include "kernels/ops/scan.cuh"

using namespace uvec;

UVEC_SCAN_KERNELS(float32, float)
UVEC_SCAN_KERNELS(float64, double)
