#include "kernels/ops/scan.cuh"

using namespace uvec;

#define KERNEL(name, T) \
  extern "C" __global__ void __launch_bounds__(kBlockThreads) uvec_scan_##name(ScanParams p) { scanTile<T>(p); }
UVEC_SCANNED_TYPES(KERNEL)
