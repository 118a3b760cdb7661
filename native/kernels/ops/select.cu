// `select`, `nonzero`, and the runs of `unique`. A block takes a tile of the mask, and each of its threads one word of
// the tile's bits.
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "kernels/ops/groups.cuh"

using namespace uvec;

namespace {

constexpr u32 kThreads = kMaskTile / 32;

__device__ void storeWord(const MaskParams& p, u32 word) {
  using Reduce = cub::BlockReduce<u32, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  elementsOf<u32>(p.bits)[gridIndex()] = word;
  const u32 count = Reduce(storage).Sum(__popc(word));
  if (threadIdx.x == 0) elementsOf<u64>(p.counts)[blockIdx.x] = count;
}

// A warp goes through the words of its threads, with a lane for each bit. Past the end it asks about the last element.
template <class IsSet>
__device__ u32 voteOnWords(u64 length, IsSet isSet) {
  const u32 lane = threadIdx.x % kWarp;
  const u64 first = (gridIndex() - lane) * 32;
  u32 own = 0;
#pragma unroll 1
  for (u32 done = 0; done < kWarp && first + done * 32 < length; done += 8) {
    bool flags[8];
#pragma unroll
    for (u32 step = 0; step < 8; ++step) flags[step] = isSet(lesser(first + (done + step) * 32 + lane, length - 1));
#pragma unroll
    for (u32 step = 0; step < 8; ++step) {
      const u32 word = __ballot_sync(kWholeWarp, flags[step] && first + (done + step) * 32 + lane < length);
      if (lane == done + step) own = word;
    }
  }
  return own;
}

template <class Bits>
__device__ void packEnds(const MaskParams& p) {
  const KeyOrder<Bits> order(p.type, false);
  const Bits* sorted = elementsOf<const Bits>(p.mask);
  const u64 last = p.length - 1;
  storeWord(p, voteOnWords(p.length, [&](u64 at) {
              return (order(sorted[at]) != order(sorted[lesser(at + 1, last)])) | (at == last);
            }));
}

template <class Bits>
__device__ void packMask(const MaskParams& p) {
  const u64 first = gridIndex() * 32;
  const Bits* mask = elementsOf<const Bits>(p.mask) + first;
  u32 word = 0;
  if (((gridIndex() | (kWarp - 1)) + 1) * 32 <= p.length && Group<Bits>::isAligned(mask)) {
    Group<Bits, 32> group;
    group.loadAligned(mask);
#pragma unroll
    for (u32 bit = 0; bit < 32; ++bit) word |= u32{(group.at[bit] & Bits(p.valueBits)) != 0} << bit;
  } else {
    word = voteOnWords(p.length, [&](u64 at) { return (elementsOf<const Bits>(p.mask)[at] & Bits(p.valueBits)) != 0; });
  }
  storeWord(p, word);
}

// The counts of the tiles before this block's, and of all. Few are added here, which takes less time than a launch.
__device__ ulonglong2 sumCounts(const CompactParams& p) {
  const u64* counts = elementsOf<const u64>(p.counts);
  const u32 tiles = p.counts.bytes / 8;
  if (p.areSummed) return {blockIdx.x > 0 ? counts[blockIdx.x - 1] : 0, counts[tiles - 1]};
  using Reduce = cub::BlockReduce<u64, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  __shared__ u64 both;
  u64 own = 0;
#pragma unroll 1
  for (u32 tile = threadIdx.x; tile < tiles; tile += kThreads)
    own += counts[tile] * (tile < blockIdx.x ? 0x100000001 : 1);
  own = Reduce(storage).Sum(own);
  if (threadIdx.x == 0) both = own;
  __syncthreads();
  return {both >> 32, both & 0xffffffff};
}

// A warp goes through the words of its threads, with a lane for each bit.
template <class Bits>
__device__ void compact(const CompactParams& p) {
  constexpr u32 kInFlight = 16;
  using Scan = cub::BlockScan<u32, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage storage;
  const u32 ownWord = elementsOf<const u32>(p.bits)[gridIndex()], lane = threadIdx.x % kWarp;
  const auto [start, total] = sumCounts(p);
  const u64 room = p.target.bytes / sizeof(Bits);
  if (gridIndex() == 0) *elementsOf<u64>(p.total) = total;
#pragma unroll 1
  for (u64 at = (total <= room ? total : 0) + gridIndex(); p.pads && at < room; at += gridSize())
    elementsOf<Bits>(p.target)[at] = ~Bits{0};
  if (total > room) return;
  const u64 first = (gridIndex() - lane) * 32 + lane;
  Bits* target = elementsOf<Bits>(p.target) + start;
  u32 ownBefore;
  Scan(storage).ExclusiveSum(__popc(ownWord), ownBefore);
#pragma unroll 1
  for (u32 done = 0; done < kWarp; done += kInFlight) {
    u32 words[kInFlight];
    Bits values[kInFlight];
#pragma unroll
    for (u32 step = 0; step < kInFlight; ++step) {
      const u64 at = first + (done + step) * 32;
      words[step] = __shfl_sync(kWholeWarp, ownWord, done + step);
      values[step] = p.source.bytes > 0 && words[step] >> lane & 1 ? __ldg(elementsOf<const Bits>(p.source) + at) : at;
    }
#pragma unroll
    for (u32 step = 0; step < kInFlight; ++step) {
      const u32 at = __shfl_sync(kWholeWarp, ownBefore, done + step) + __popc(words[step] & ((1u << lane) - 1));
      if (words[step] >> lane & 1) target[at] = values[step];
    }
  }
}

}  // namespace

#define KERNELS(width, Bits)                                                                                         \
  extern "C" __global__ void __launch_bounds__(kThreads) uvec_pack_mask_##width(MaskParams p) { packMask<Bits>(p); } \
  extern "C" __global__ void __launch_bounds__(kThreads) uvec_pack_ends_##width(MaskParams p) { packEnds<Bits>(p); } \
  extern "C" __global__ void uvec_take_runs_##width(RunParams p) {                                                   \
    for (u64 run = gridIndex(); run < p.count; run += gridSize()) takeRun<Bits>(p, run);                             \
  }                                                                                                                  \
  extern "C" __global__ void __launch_bounds__(kThreads) uvec_compact_##width(CompactParams p) { compact<Bits>(p); }
UVEC_WIDTHS(KERNELS)
