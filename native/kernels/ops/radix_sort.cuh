// Sorting long rows. It counts all digits first, and then reads and writes each key once for each byte, as in Adinets
// and Merrill's "Onesweep".
#pragma once

#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_scan.cuh>

#include "kernels/ops/groups.cuh"

namespace uvec {

// A block has a thread for each digit. It adds its own running sums to `starts`, since those add up too.
template <class Bits>
__device__ void countDigits(const SortParams& p) {
  // Neighbouring lanes count in different copies, which lie in different banks.
  constexpr u32 kPasses = sizeof(Bits), kCopies = kPasses == 8 ? 4 : 8, kSize = Group<Bits>::kSize,
                kInFlight = kPasses < 4 ? 1 : 4;
  using Scan = cub::BlockScan<u32, kDigits, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage storage;
  __shared__ u32 counts[kPasses][kDigits][kCopies];
  for (u32 at = threadIdx.x; at < sizeof counts / sizeof(u32); at += kDigits) (&counts[0][0][0])[at] = 0;
  __syncthreads();

  const KeyOrder<Bits> order(p.type, p.isReversed);
  const auto count = [&](Bits bits) {
    const auto key = order(bits);
#pragma unroll
    for (u32 pass = 0; pass < kPasses; ++pass)
      atomicAdd(&counts[pass][key >> 8 * pass & 0xff][threadIdx.x % kCopies], 1);
  };
  const u32 parts = partsOf(p.length, p.countedPerBlock), row = blockIdx.x / parts;
  const u64 first = u64{blockIdx.x % parts} * p.countedPerBlock;
  const Bits* source = elementsOf<const Bits>(p.source) + row * p.length + first;
  const u32 length = lesser(p.length - first, p.countedPerBlock);
  u32 done = 0;
#pragma unroll 1
  for (; Group<Bits>::isAligned(source) && done + kInFlight * kDigits * kSize <= length;
       done += kInFlight * kDigits * kSize) {
    Group<Bits> groups[kInFlight];
#pragma unroll
    for (u32 g = 0; g < kInFlight; ++g) groups[g].loadAligned(source + done + (g * kDigits + threadIdx.x) * kSize);
#pragma unroll
    for (u32 i = 0; i < kInFlight * kSize; ++i) count(groups[i / kSize].at[i % kSize]);
  }
#pragma unroll 2
  for (u32 at = done + threadIdx.x; at < length; at += kDigits) count(source[at]);

#pragma unroll 1
  for (u32 pass = 0; pass < kPasses; ++pass) {
    __syncthreads();
    u32 own = 0;
    for (const u32 copy : counts[pass][threadIdx.x]) own += copy;
    Scan(storage).ExclusiveSum(own, own);
    atomicAdd(elementsOf<u64>(p.starts) + (u64{row} * kPasses + pass) * kDigits + threadIdx.x, own);
  }
}

// What the tiles of a row tell each other about one digit. A word carries its pass, so it need not be cleared again.
class DigitStates {
 public:
  __device__ DigitStates(volatile u64* ofFirstTile, u64 pass) : states_(ofFirstTile), stamp_((pass + 1) << 60) {}

  __device__ void publishCount(u32 tile, u32 count) { states_[u64{tile} * kDigits] = stamp_ | count; }
  __device__ void publishEnd(u32 tile, u64 end) { states_[u64{tile} * kDigits] = stamp_ | kIsEnd | end; }

  // Where the keys of `tile` begin. The first tile publishes only its end.
  __device__ u64 lookBack(u32 tile) const {
    constexpr int kAtOnce = 4;
    u64 start = 0;
    for (int next = tile - 1;;) {
      u64 seen[kAtOnce];
#pragma unroll
      for (int step = 0; step < kAtOnce; ++step) seen[step] = states_[u64(max(next - step, 0)) * kDigits];
#pragma unroll
      for (const u64 state : seen) {
        if (state < stamp_) break;
        start += state & (kIsEnd - 1);
        if (state & kIsEnd) return start;
        --next;
      }
    }
  }

 private:
  static constexpr u64 kIsEnd = u64{1} << 59;
  volatile u64* const states_;
  const u64 stamp_;
};

struct Itself {
  __device__ u32 Digit(u32 digit) const { return digit; }
};

// One pass over one tile. An `Index` of u8 stands for none.
template <class Bits, class Index, bool kIsShort>
__device__ void sortPass(const SortParams& p) {
  constexpr bool kHasIndices = sizeof(Index) > 1;
  constexpr u32 kThreads = kHasIndices ? kSortThreadsWithIndices : kSortThreads;
  constexpr u32 kItems = kIsShort                                  ? kShortSortItems
                         : sizeof(Bits) == 8 || sizeof(Index) == 8 ? kWideSortItems
                                                                   : kSortItems,
                kTile = kItems * kThreads;
  using Rank = cub::BlockRadixRankMatchEarlyCounts<kThreads, 8, false, cub::BLOCK_SCAN_WARP_SCANS, cub::WARP_MATCH_ANY>;
  __shared__ union {
    typename Rank::TempStorage rank;
    Bits keys[kTile];
    Index indices[kTile];
  } shared;
  __shared__ u64 offsets[kDigits];  // from a key's slot in the tile to its place in the source's rows

  const KeyOrder<Bits> order(p.type, p.isReversed);
  const auto digitOf = [&, shift = 8 * u32(p.pass)](Bits bits) -> u32 { return order(bits) >> shift & 0xff; };
  // Each pass has a counter of tickets, after the states of all tiles.
  const u32 ticket = takeTicket(elementsOf<u64>(p.states) + u64{gridDim.x} * kDigits + p.pass);
  const u32 tiles = partsOf(p.length, kTile), row = ticket / tiles, tile = ticket % tiles;
  const u32 count = lesser(p.length - u64{tile} * kTile, kTile),
            own = threadIdx.x / kWarp * kWarp * kItems + threadIdx.x % kWarp;
  const u64 position = u64{tile} * kTile + own, first = row * p.length + position;

  // The slots past the end take the last digit, and so stay last.
  Bits keys[kItems];
  u32 digits[kItems];
#pragma unroll
  for (u32 item = 0; item < kItems; ++item)
    keys[item] = own + item * kWarp < count ? __ldg(elementsOf<const Bits>(p.source) + first + item * kWarp) : 0;
#pragma unroll
  for (u32 item = 0; item < kItems; ++item)
    digits[item] = own + item * kWarp < count ? digitOf(keys[item]) : kDigits - 1;

  const bool hasDigit = threadIdx.x < kDigits;
  DigitStates states(elementsOf<u64>(p.states) + u64{row} * tiles * kDigits + threadIdx.x, p.pass);
  int slots[kItems], firstSlot[1], ofDigit;
  Rank(shared.rank).RankKeys(digits, slots, Itself{}, firstSlot, [&](int (&counts)[1]) {
    ofDigit = counts[0];
    if (hasDigit && tile > 0) states.publishCount(tile, ofDigit);
  });
  __syncthreads();
#pragma unroll
  for (u32 item = 0; item < kItems; ++item) shared.keys[slots[item]] = keys[item];
  if (hasDigit) {
    const u64* starts = elementsOf<const u64>(p.starts) + (u64{row} * sizeof(Bits) + p.pass) * kDigits;
    const u64 start = tile > 0 ? states.lookBack(tile) : starts[threadIdx.x];
    states.publishEnd(tile, start + ofDigit);
    offsets[threadIdx.x] = row * p.length + start - firstSlot[0];
  }
  __syncthreads();

  Index indices[kItems];
  if constexpr (kHasIndices) {
#pragma unroll
    for (u32 item = 0; item < kItems; ++item) {
      const bool isLoaded = p.sourceIndices.bytes > 0 && own + item * kWarp < count;
      indices[item] =
          isLoaded ? __ldg(elementsOf<const Index>(p.sourceIndices) + first + item * kWarp) : position + item * kWarp;
    }
  }
  u32 packed[(kItems + 3) / 4] = {};  // the digits of the slots that this thread writes out
#pragma unroll
  for (u32 item = 0; item < kItems; ++item) {
    const u32 slot = item * kThreads + threadIdx.x, digit = digitOf(shared.keys[slot]);
    if (slot < count && (!kHasIndices || p.target.bytes > 0))
      __stwb(elementsOf<Bits>(p.target) + (offsets[digit] + slot), shared.keys[slot]);
    packed[item / 4] |= digit << item % 4 * 8;
  }
  if constexpr (kHasIndices) {
    __syncthreads();
#pragma unroll
    for (u32 item = 0; item < kItems; ++item) shared.indices[slots[item]] = indices[item];
    __syncthreads();
#pragma unroll
    for (u32 item = 0; item < kItems; ++item) {
      const u32 slot = item * kThreads + threadIdx.x, digit = packed[item / 4] >> item % 4 * 8 & 0xff;
      if (slot < count) __stwb(elementsOf<Index>(p.targetIndices) + (offsets[digit] + slot), shared.indices[slot]);
    }
  }
}

}  // namespace uvec
