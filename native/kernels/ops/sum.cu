#include "kernels/ops/reduce.cuh"

using namespace uvec;

#define KERNEL(name, T) \
  extern "C" __global__ void __launch_bounds__(kBlockThreads) uvec_sum_##name(ReduceParams p) { reduce<Adding<T>>(p); }
UVEC_TYPES(KERNEL)
