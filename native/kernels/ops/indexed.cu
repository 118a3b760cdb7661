// `gather` and `scatter`. Threads stride over the words of all rows.
#include "kernels/ops/groups.cuh"

using namespace uvec;

namespace {

__device__ void refuse(const IndexedParams& p, u64 position) {
  if (p.verdict.bytes > 0) atomicMin(elementsOf<u64>(p.verdict), position);
}

__device__ bool isRefused(const IndexedParams& p) {
  return p.verdict.bytes > 0 && *elementsOf<const u64>(p.verdict) != kAllInRange;
}

// An entry of `owners` is 0, or 1 more than the last position so far that has some index. This gives that index's
// entry, which with `claims` is first offered `position`.
template <bool claims>
__device__ u64 ownerOf(const IndexedParams& p, u64 index, u64 position) {
  const u64 last = p.owners.bytes / 8 - 1;
  for (u64 slot = index * 0x9e3779b97f4a7c15 >> __clzll(last);; slot = (slot + 1) & last) {
    u64* entry = elementsOf<u64>(p.owners) + slot;
    const u64 found = claims ? atomicCAS(entry, 0, position + 1) : *entry;
    if (found == 0) return 0;
    if (indexAt(p, found - 1) != index) continue;
    if (claims && found <= position) atomicMax(entry, position + 1);
    return found;
  }
}

}  // namespace

// With `owners`, it also finds the last position of each index.
extern "C" __global__ void uvec_check_indices(IndexedParams p) {
  for (u64 position = gridIndex(); position < p.count; position += gridSize()) {
    const u64 index = indexAt(p, position);
    if (index >= p.limit) {
      refuse(p, position);
    } else if (p.owners.bytes > 0) {
      ownerOf<true>(p, index, position);
    }
  }
}

// Without a check before it, it gives the verdict itself.
extern "C" __global__ void __launch_bounds__(kBlockThreads) uvec_gather_rows(IndexedParams p) {
  withWord(p, [&](auto zeros) {
    using Word = decltype(zeros);
    const u64 words = p.rowBytes / sizeof(Word), all = rowsToGather(p) * words;
    for (u64 first = gridIndex() + blockIdx.x * u64{(kGatheredAtOnce - 1) * kBlockThreads}; first < all;
         first += gridSize() * kGatheredAtOnce) {
      Word values[kGatheredAtOnce] = {};
#pragma unroll
      for (u32 step = 0; step < kGatheredAtOnce; ++step) {
        const u64 at = lesser(first + step * kBlockThreads, all - 1), position = quotient(at, words),
                  index = indexAt(p, position);
        if (index < p.limit) values[step] = elementsOf<const Word>(p.source)[index * words + at - position * words];
        if (index >= p.limit) refuse(p, position);
      }
      if (isRefused(p)) continue;
#pragma unroll
      for (u32 step = 0; step < kGatheredAtOnce; ++step) {
        if (first + step * kBlockThreads < all) elementsOf<Word>(p.target)[first + step * kBlockThreads] = values[step];
      }
    }
  });
}

extern "C" __global__ void uvec_scatter_rows(IndexedParams p) {
  if (isRefused(p)) return;
  withWord(p, [&](auto sample) {
    using Word = decltype(sample);
    const u64 words = p.rowBytes / sizeof(Word);
    for (u64 at = gridIndex(); at < p.count * words; at += gridSize()) {
      const u64 position = quotient(at, words), index = indexAt(p, position);
      const Word value = elementsOf<const Word>(p.source)[at];
      if (index >= p.limit || ownerOf<false>(p, index, position) != position + 1) continue;
      elementsOf<Word>(p.target)[index * words + at - position * words] = value;
    }
  });
}
