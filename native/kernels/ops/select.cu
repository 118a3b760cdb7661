// `select` and `nonzero`. A block takes a tile of the mask, and each of its threads one word of the tile's bits.
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "kernels/ops/groups.cuh"

using namespace uvec;

namespace {

constexpr u32 kThreads = kMaskTile / 32;

template <class Bits>
__device__ void packMask(const MaskParams& p) {
  using Reduce = cub::BlockReduce<u32, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  const u64 first = gridIndex() * 32;
  const Bits* mask = elementsOf<const Bits>(p.mask) + first;
  u32 word = 0;
  if (first + 32 <= p.length && Group<Bits>::isAligned(mask)) {
    Group<Bits, 32> group;
    group.loadAligned(mask);
#pragma unroll
    for (u32 bit = 0; bit < 32; ++bit) word |= u32{(group.at[bit] & Bits(p.valueBits)) != 0} << bit;
  } else {
    for (u32 bit = 0; bit < 32 && first + bit < p.length; ++bit)
      word |= u32{(mask[bit] & Bits(p.valueBits)) != 0} << bit;
  }
  elementsOf<u32>(p.bits)[gridIndex()] = word;
  const u32 count = Reduce(storage).Sum(__popc(word));
  if (threadIdx.x == 0) elementsOf<u64>(p.counts)[blockIdx.x] = count;
}

// A warp goes through the words of its threads, with a lane for each bit.
template <class Bits>
__device__ void compact(const CompactParams& p) {
  constexpr u32 kInFlight = 16;
  using Scan = cub::BlockScan<u32, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage storage;
  const u32 ownWord = elementsOf<const u32>(p.bits)[gridIndex()], lane = threadIdx.x % kWarp;
  const u64 start = blockIdx.x > 0 ? elementsOf<const u64>(p.ends)[blockIdx.x - 1] : 0;
  if (keptInAll(p) > p.target.bytes / sizeof(Bits)) return;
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
  extern "C" __global__ void __launch_bounds__(kThreads) uvec_compact_##width(CompactParams p) { compact<Bits>(p); }
UVEC_WIDTHS(KERNELS)
