#include "kernels/ops/radix_sort.cuh"
#include "kernels/ops/sort_rows.cuh"

using namespace uvec;

#define PASS(width, Bits, indexBytes, Index)                                                        \
  extern "C" __global__ void __launch_bounds__(indexBytes ? kSortThreadsWithIndices : kSortThreads, \
                                               indexBytes ? 2 : 3)                                  \
      uvec_sort_pass_##width##_##indexBytes(SortParams p) {                                         \
    sortPass<Bits, Index>(p);                                                                       \
  }

#define KERNELS(width, Bits)                                                                                        \
  extern "C" __global__ void __launch_bounds__(1024) uvec_sort_rows_##width(RowSortParams p) { sortRows<Bits>(p); } \
  extern "C" __global__ void uvec_merge_tiles_##width(RowSortParams p) { mergeTiles<Bits>(p); }                     \
  extern "C" __global__ void __launch_bounds__(kDigits) uvec_count_digits_##width(SortParams p) {                   \
    countDigits<Bits>(p);                                                                                           \
  }                                                                                                                 \
  PASS(width, Bits, 0, u8) PASS(width, Bits, 4, u32) PASS(width, Bits, 8, u64)
UVEC_WIDTHS(KERNELS)
