#include "kernels/ops/top_k.cuh"

using namespace uvec;

#define KERNELS(width, Bits)                                                                         \
  extern "C" __global__ void __launch_bounds__(kBlockThreads) uvec_maxima_##width(MaximaParams p) {  \
    findMaxima<Bits>(p);                                                                             \
  }                                                                                                  \
  extern "C" __global__ void __launch_bounds__(1024) uvec_top_k_##width(TopKParams p) {              \
    walkDown<Bits>(p, blockIdx.x);                                                                   \
  }                                                                                                  \
  extern "C" __global__ void uvec_open_runs_##width(TakeParams p) {                                  \
    for (u64 at = gridIndex(); at < p.rows * p.k * p.fanOut; at += gridSize()) openRun<Bits>(p, at); \
  }                                                                                                  \
  extern "C" __global__ void uvec_take_##width(TakeParams p) {                                       \
    for (u64 at = gridIndex(); at < p.rows * p.k; at += gridSize()) takeChosen<Bits>(p, at);         \
  }
UVEC_WIDTHS(KERNELS)
