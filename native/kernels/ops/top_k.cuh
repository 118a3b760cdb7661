// `topK`. The best k elements lie in the k runs that have the best maxima. So one pass builds a tree of maxima, and one
// block for each row walks down it, keeping k nodes of each level. The work does not depend on the values.
#pragma once

#include <cub/warp/warp_scan.cuh>

#include "kernels/ops/groups.cuh"

namespace uvec {

// A block takes four groups for each thread, and neighbouring lanes share a run.
template <class Bits>
__device__ void findMaxima(const MaximaParams& p) {
  constexpr u32 kSize = Group<Bits>::kSize, kApart = kBlockThreads * kSize;
  constexpr u32 kTile = kMaximaBytesPerBlock / sizeof(Bits), kGroups = kTile / kApart;
  const KeyOrder<Bits> order(p.type, p.isReversed);
  const u32 tiles = partsOf(p.length, kTile), row = blockIdx.x / tiles, lanes = u32(p.fanOut) / kSize;
  const u32 shift = __ffs(p.fanOut) - 1;
  const u64 tile = u64{blockIdx.x % tiles} * kTile, first = tile + threadIdx.x * kSize;
  const Bits* source = elementsOf<const Bits>(p.source) + row * p.length;
  Bits* maxima = elementsOf<Bits>(p.maxima) + row * ((p.length + p.fanOut - 1) >> shift);

  Group<Bits> groups[kGroups];
  if (p.length - tile >= kTile && groups->isAligned(source)) {
#pragma unroll
    for (u32 g = 0; g < kGroups; ++g) groups[g].loadAligned(source + first + g * kApart);
  } else {
    // The last element is in the last run, so repeating it changes no maximum.
    const Bits last = source[p.length - 1];
#pragma unroll
    for (u32 g = 0; g < kGroups; ++g) groups[g].load(source + first + g * kApart, p.length - first - g * kApart, last);
  }
  typename KeyOrder<Bits>::Key best[kGroups] = {};
#pragma unroll
  for (u32 i = 0; i < kGroups * kSize; ++i)
    best[i / kSize] = max(best[i / kSize], order(groups[i / kSize].at[i % kSize]));
#pragma unroll 1
  for (u32 apart = lanes / 2; apart > 0; apart /= 2) {
#pragma unroll
    for (auto& key : best) key = max(key, __shfl_xor_sync(kWholeWarp, key, apart));
  }
#pragma unroll
  for (u32 g = 0; g < kGroups; ++g) {
    const u64 at = first + g * kApart;
    if ((threadIdx.x & (lanes - 1)) == 0 && at < p.length) maxima[at >> shift] = best[g];
  }
}

// Chooses among the candidates of one block. Each thread holds some that follow one another.
template <class Bits>
class Selection {
 public:
  using Key = typename KeyOrder<Bits>::Key;

  struct Shared {
    typename cub::WarpScan<u32>::TempStorage scans[32];
    u32 counts[kDigits], ofWarps[32], digit, wanted, ofDigit;
    Key first, differing;
  };

  __device__ explicit Selection(Shared& shared) : shared_(shared) {}

  // Calls keep(slot, item) for those of this thread's items that are among the best k, where ties go to the first.
  // Slots follow the order of the candidates.
  template <class Keep>
  __device__ void choose(Key (&keys)[kCandidatesPerThread], u32 held, u32 k, Keep keep) {
    u32 tiesWanted = k;
    const Key least = kthLargest(keys, held, tiesWanted);
    u32 larger = 0, equal = 0;  // a bit for each item
#pragma unroll
    for (u32 item = 0; item < kCandidatesPerThread; ++item) {
      larger |= u32{keys[item] > least} << item;
      equal |= u32{keys[item] == least} << item;
    }
    larger &= (1 << held) - 1, equal &= (1 << held) - 1;
    const u32 before = sumOfThreadsBefore(__popc(larger) << 16 | __popc(equal));
    u32 ties = before & 0xffff, slot = (before >> 16) + min(ties, tiesWanted);
#pragma unroll 1
    for (u32 left = larger | equal; left != 0; left &= left - 1) {
      const u32 item = __ffs(left) - 1;
      if (larger >> item & 1 || ties++ < tiesWanted) keep(slot++, item);
    }
  }

 private:
  // How many of the low bits are not the same in all keys. The first thread holds a key.
  __device__ int differingBits(const Key (&keys)[kCandidatesPerThread], u32 held) {
    if (threadIdx.x == 0) shared_.first = keys[0], shared_.differing = 0;
    __syncthreads();
    Key differing = 0;
#pragma unroll
    for (u32 item = 0; item < kCandidatesPerThread; ++item) differing |= item < held ? keys[item] ^ shared_.first : 0;
    for (u32 apart = kWarp / 2; apart > 0; apart /= 2) differing |= __shfl_xor_sync(kWholeWarp, differing, apart);
    if (threadIdx.x % kWarp == 0) atomicOr(&shared_.differing, differing);
    __syncthreads();
    return 64 - __clzll(shared_.differing);
  }

  // A radix select. It clears the bits of the keys that do not decide, which are those that all share, and those below
  // a digit whose keys are all wanted. `k` becomes how many of the keys that then equal the result are among the best.
  __device__ Key kthLargest(Key (&keys)[kCandidatesPerThread], u32 held, u32& k) {
    Key found = 0, known = 0;
#pragma unroll 1
    for (int left = differingBits(keys, held); left > 0; left -= 8) {
      const int shift = max(left - 8, 0);
      for (u32 digit = threadIdx.x; digit < kDigits; digit += blockDim.x) shared_.counts[digit] = 0;
      __syncthreads();
#pragma unroll
      for (u32 item = 0; item < kCandidatesPerThread; ++item) {
        if (item < held && (keys[item] & known) == found) atomicAdd(&shared_.counts[keys[item] >> shift & 0xff], 1);
      }
      __syncthreads();
      if (threadIdx.x < kWarp) findDigit(k);
      __syncthreads();
      found |= Key{shared_.digit} << shift;
      known |= Key{0xff} << shift;
      k = shared_.wanted;
      if (k == shared_.ofDigit) break;
    }
#pragma unroll
    for (Key& key : keys) key &= known;
    return found;
  }

  // For one warp. Each lane has eight digits, the highest first.
  __device__ void findDigit(u32 k) {
    const u32 highest = kDigits - 1 - 8 * threadIdx.x;
    u32 own = 0, above;
    for (u32 step = 0; step < 8; ++step) own += shared_.counts[highest - step];
    cub::WarpScan<u32>(shared_.scans[0]).ExclusiveSum(own, above);
    if (above >= k || above + own < k) return;
    u32 digit = highest;
    while (above + shared_.counts[digit] < k) above += shared_.counts[digit--];
    shared_.digit = digit;
    shared_.wanted = k - above;
    shared_.ofDigit = shared_.counts[digit];
  }

  __device__ u32 sumOfThreadsBefore(u32 own) {
    const u32 warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
    cub::WarpScan<u32> scan(shared_.scans[warp]);
    u32 inWarp, all, ofWarpsBefore;
    scan.ExclusiveSum(own, inWarp, all);
    if (lane == 0) shared_.ofWarps[warp] = all;
    __syncthreads();
    scan.ExclusiveSum(lane < warp ? shared_.ofWarps[lane] : 0, all, ofWarpsBefore);
    return ofWarpsBefore + inWarp;
  }

  Shared& shared_;
};

template <class Bits>
__device__ void walkDown(const TopKParams& p, u64 row) {
  using Key = typename KeyOrder<Bits>::Key;
  __shared__ typename Selection<Bits>::Shared shared;
  __shared__ u64 kept[2][kMostTopK];  // by turns, the nodes of a level in rising order
  const KeyOrder<Bits> order(p.type, p.isReversed);
  const u32 k = p.k, shift = __ffs(p.fanOut) - 1;
  const Bits* source = elementsOf<const Bits>(p.source) + row * p.length;
  if (threadIdx.x == 0) kept[(p.topLevel + 1) % 2][0] = 0;
  __syncthreads();

#pragma unroll 1
  for (int level = p.topLevel; level >= 0; --level) {
    const u64 length = ((p.length - 1) >> shift * level) + 1;
    const Bits* nodes =
        level == 0 ? source : reinterpret_cast<const Bits*>(p.levels.address + p.offsets[level]) + row * length;
    const u64* parents = kept[(level + 1) % 2];
    const bool isTop = level == p.topLevel;
    const u32 count = isTop ? length : ((k - 1) << shift) + lesser(p.fanOut, length - (parents[k - 1] << shift));
    const u32 each = (count + blockDim.x - 1) / blockDim.x, first = min(threadIdx.x * each, count),
              held = min(each, count - first);
    const u32 ownShift = isTop ? 30 : shift;  // all of the top level counts as the children of the node 0
    const auto nodeOf = [&](u32 item) -> u64 {
      const u32 candidate = min(first + item, count - 1);
      return (parents[candidate >> ownShift] << ownShift) + (candidate & ((1 << ownShift) - 1));
    };
    Key keys[kCandidatesPerThread];
#pragma unroll
    for (u32 item = 0; item < kCandidatesPerThread; ++item) keys[item] = nodes[nodeOf(item)];
    if (level == 0) {
#pragma unroll
      for (Key& key : keys) key = order(key);
    }
    Selection<Bits>(shared).choose(keys, held, k, [&](u32 slot, u32 item) { kept[level % 2][slot] = nodeOf(item); });
    __syncthreads();
  }

  // An element's place among the k is the number of those that beat it.
  Key* keys = reinterpret_cast<Key*>(kept[1]);
  for (u32 slot = threadIdx.x; slot < k; slot += blockDim.x) keys[slot] = order(source[kept[0][slot]]);
  __syncthreads();
  for (u32 slot = threadIdx.x; slot < k; slot += blockDim.x) {
    const Key own = keys[slot];
    u64 at = row * k + (k > kMostRanked ? slot : 0);
#pragma unroll 2
    for (u32 other = 0; k <= kMostRanked && other < k; ++other)
      at += keys[other] > own || (keys[other] == own && other < slot);
    elementsOf<Bits>(p.values)[at] = source[kept[0][slot]];
    storeIndex(p.indices, p.indexBytes, at, kept[0][slot]);
  }
}

}  // namespace uvec
