// `convert`. Every element passes through a double, so that the code is a sum over the types and not a product.
#include "kernels/ops/groups.cuh"
#include "kernels/ops/numbers.h"

using namespace uvec;

// Each thread takes two groups of four elements, a block's width apart.
extern "C" __global__ void __launch_bounds__(kBlockThreads) uvec_convert(ConvertParams p) {
  constexpr u32 kSize = 4, kApart = kBlockThreads * kSize, kGroups = kConvertedPerBlock / kApart;
  for (u64 tile = blockIdx.x * u64{kGroups * kApart}; tile < p.count; tile += gridSize() * kGroups * kSize) {
    const u64 first = tile + threadIdx.x * kSize;
    const i64 left = p.count - first;
    const bool isWhole = p.count - tile >= kGroups * kApart;
    double values[kGroups][kSize];
    withType(p.sourceType, [&](auto sample) {
      using T = decltype(sample);
      const T* source = elementsOf<const T>(p.source) + first;
      Group<T, kSize> groups[kGroups];
      if (isWhole && groups->isAligned(source)) {
        for (u32 g = 0; g < kGroups; ++g) groups[g].loadAligned(source + g * kApart);
      } else {
        for (u32 g = 0; g < kGroups; ++g) groups[g].load(source + g * kApart, left - g * kApart);
      }
#pragma unroll
      for (u32 i = 0; i < kGroups * kSize; ++i)
        values[i / kSize][i % kSize] = onTheWayTo(p.targetType, groups[i / kSize].at[i % kSize]);
    });
    withType(p.targetType, [&](auto sample) {
      using T = decltype(sample);
      T* target = elementsOf<T>(p.target) + first;
#pragma unroll
      for (u32 g = 0; g < kGroups; ++g) {
        Group<T, kSize> group;
#pragma unroll
        for (u32 i = 0; i < kSize; ++i) group.at[i] = fromDouble<T>(values[g][i]);
        if (isWhole && group.isAligned(target)) {
          group.storeAligned(target + g * kApart);
        } else {
          group.store(target + g * kApart, left - g * kApart);
        }
      }
    });
  }
}

extern "C" __global__ void uvec_convert_wide(ConvertParams p) {
  for (u64 i = gridIndex(); i < p.count; i += gridSize()) {
    elementsOf<u64>(p.target)[i] = toOtherWideInteger(p.sourceType, elementsOf<const u64>(p.source)[i]);
  }
}
