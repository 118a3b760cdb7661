#include "kernels/ops/radix_sort.cuh"
#include "kernels/ops/sort_rows.cuh"

using namespace uvec;

#define PASS(name, Bits, Index, isShort)                                                                   \
  extern "C" __global__ void __launch_bounds__(sizeof(Index) > 1 ? kSortThreadsWithIndices : kSortThreads, \
                                               sizeof(Index) > 1 ? 2 : 3) name(SortParams p) {             \
    sortPass<Bits, Index, isShort>(p);                                                                     \
  }

#define PASSES(width, Bits, indexBytes, Index)                    \
  PASS(uvec_sort_pass_##width##_##indexBytes, Bits, Index, false) \
  PASS(uvec_short_sort_pass_##width##_##indexBytes, Bits, Index, true)

#define KERNELS(width, Bits)                                                                                        \
  extern "C" __global__ void __launch_bounds__(1024) uvec_sort_rows_##width(RowSortParams p) { sortRows<Bits>(p); } \
  extern "C" __global__ void uvec_merge_tiles_##width(RowSortParams p) { mergeTiles<Bits>(p); }                     \
  extern "C" __global__ void __launch_bounds__(kDigits) uvec_count_digits_##width(SortParams p) {                   \
    countDigits<Bits>(p);                                                                                           \
  }                                                                                                                 \
  PASSES(width, Bits, 0, u8) PASSES(width, Bits, 4, u32) PASSES(width, Bits, 8, u64)
UVEC_WIDTHS(KERNELS)
