// `min`, `max`, `argMin` and `argMax`.
#include "kernels/ops/reduce.cuh"

using namespace uvec;

#define KERNEL(width, Bits)                                                                       \
  extern "C" __global__ void __launch_bounds__(kBlockThreads) uvec_find_##width(ReduceParams p) { \
    reduce<Finding<Bits>>(p);                                                                     \
  }
UVEC_WIDTHS(KERNEL)
