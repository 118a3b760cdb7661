// Running sums of long rows. They take one pass, in which each tile looks back at what those before it have published,
// as in Merrill and Garland's "decoupled look-back".
#pragma once

#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "kernels/ops/groups.cuh"
#include "kernels/ops/numbers.h"

namespace uvec {

// The low bits of a sum depend only on those of its terms.
template <class T>
using Running = typename Choice<kIsFloat<T> || sizeof(T) == 8, Sum<T>, u32>::Is;

// One access of 16 bytes moves both members together.
struct alignas(16) TileState {
  enum : u64 { kUnknown, kOwnSum, kSumSoFar };

  template <class Total>
  __device__ void publish(u64 newStatus, Total total) {
    const u64 newBits = bitCast<u64>(typename Choice<kIsFloat<Total>, double, u64>::Is(total));
    asm volatile("st.volatile.v2.u64 [%0], {%1, %2};" ::"l"(this), "l"(newStatus), "l"(newBits) : "memory");
  }

  __device__ TileState await() const {
    TileState seen;
    do {
      asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];" : "=l"(seen.status), "=l"(seen.bits) : "l"(this) : "memory");
    } while (seen.status == kUnknown);
    return seen;
  }

  u64 status, bits;
};

// For one warp: the sum of all tiles before `tile`, which is not the first.
template <class Total>
__device__ Total lookBack(const TileState* states, i64 tile) {
  const u32 lane = threadIdx.x;
  const auto window = [&](i64 end) { return end - 32 + lane >= 0 ? states[end - 32 + lane].await() : TileState{}; };
  const auto complete = [](TileState seen) { return __ballot_sync(kWholeWarp, seen.status == TileState::kSumSoFar); };
  Total total = 0;
  if constexpr (kIsFloat<Total>) {
    // Tiles are added strictly from left to right, so the bits do not depend on which had finished.
    i64 end = tile;
    TileState seen = window(end);
    while (complete(seen) == 0) seen = window(end -= 32);
    for (;; seen = window(end += 32)) {
      const int last = 31 - __clz(complete(seen));
      if (last >= 0) total = bitCast<double>(__shfl_sync(kWholeWarp, seen.bits, last));
      for (int from = last + 1; from < 32; ++from) total += bitCast<double>(__shfl_sync(kWholeWarp, seen.bits, from));
      if (end == tile) return total;
    }
  } else {
    __shared__ typename cub::WarpReduce<Total>::TempStorage storage;
    for (i64 end = tile, last = -1; last < 0; end -= 32) {
      const TileState seen = window(end);
      last = 31 - __clz(complete(seen));
      total += cub::WarpReduce<Total>(storage).Sum(lane >= last ? Total(seen.bits) : 0);
    }
    return __shfl_sync(kWholeWarp, total, 0);
  }
}

// A block loads nothing while it looks back. So it keeps the memory busy by asking for a tile to be brought into the
// second cache, as many tiles ahead as the GPU has multiprocessors.
__device__ inline void prefetchLaterTile(OperandSpan span, u64 ownOffset) {
  u32 ahead;
  asm("mov.u32 %0, %%nsmid;" : "=r"(ahead));
  const u64 first = ownOffset + ahead * u64{kScanTileBytes};
  for (u64 at = first + threadIdx.x * 128; at < lesser(first + kScanTileBytes, span.bytes); at += kBlockThreads * 128) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(elementsOf<u8>(span) + at)));
  }
}

template <class T>
__device__ void scanTile(const ScanParams& p) {
  using Total = Running<T>;
  constexpr u32 kSize = Group<T>::kSize, kTile = kScanTileBytes / sizeof(T), kWarps = kBlockThreads / kWarp;
  constexpr u32 kGroups = kTile / kBlockThreads / kSize, kApart = kWarp * kSize;
  __shared__ typename cub::WarpScan<Total>::TempStorage storage[kWarps];
  __shared__ Total ofWarps[kWarps], beforeTile;

  // The very last tile's state counts the tickets. Nothing looks back at that tile, and it publishes only once the last
  // ticket has been taken. Rows of one tile wait for nothing, and their states are not cleared.
  const u32 tiles = partsOf(p.length, kTile);
  const u32 ticket = tiles > 1 ? takeTicket(&elementsOf<TileState>(p.states)[gridDim.x - 1].bits) : blockIdx.x;
  const u32 row = ticket / tiles, tile = ticket % tiles;
  const u32 warp = threadIdx.x / kWarp, inTile = warp * kGroups * kApart + threadIdx.x % kWarp * kSize;
  const u64 first = row * p.length + u64{tile} * kTile;
  const T* source = elementsOf<const T>(p.source) + first + inTile;
  T* target = elementsOf<T>(p.target) + first + inTile;
  const int left = int(lesser(p.length - u64{tile} * kTile, kTile)) - int(inTile);
  const bool isWhole = p.length - u64{tile} * kTile >= kTile;

  Group<T> groups[kGroups];
  if (isWhole && groups->isAligned(source)) {
#pragma unroll
    for (u32 g = 0; g < kGroups; ++g) groups[g].loadAligned(source + g * kApart);
  } else {
#pragma unroll
    for (u32 g = 0; g < kGroups; ++g) groups[g].load(source + g * kApart, left - int(g * kApart));
  }
  prefetchLaterTile(p.source, first * sizeof(T));

  Total beforeGroup[kGroups], ofWarp = 0;
#pragma unroll
  for (u32 g = 0; g < kGroups; ++g) {
    Total own = 0, all;
#pragma unroll
    for (u32 i = 0; i < kSize; ++i) own += toSum(groups[g].at[i]);
    cub::WarpScan<Total>(storage[warp]).ExclusiveScan(own, own, Total{0}, [](Total a, Total b) { return a + b; }, all);
    beforeGroup[g] = ofWarp + own;
    ofWarp += all;
  }
  if (threadIdx.x % kWarp == 0) ofWarps[warp] = ofWarp;
  __syncthreads();
  Total beforeWarp = 0, ofTile = 0;
#pragma unroll
  for (u32 other = 0; other < kWarps; ++other) {
    if (other == warp) beforeWarp = ofTile;
    ofTile += ofWarps[other];
  }
  if (warp == 0) {
    TileState* states = elementsOf<TileState>(p.states) + u64{row} * tiles;
    if (threadIdx.x == 0 && tile > 0) states[tile].publish(TileState::kOwnSum, ofTile);
    const Total before = tile > 0 ? lookBack<Total>(states, tile) : 0;
    if (threadIdx.x == 0) {
      states[tile].publish(TileState::kSumSoFar, before + ofTile);
      beforeTile = before;
    }
  }
  __syncthreads();

#pragma unroll
  for (u32 g = 0; g < kGroups; ++g) {
    Total running = beforeTile + beforeWarp + beforeGroup[g];
#pragma unroll
    for (T& element : groups[g].at) {
      const Total next = running + Total(toSum(element));
      element = fromSum<T>(p.isExclusive ? running : next);
      running = next;
    }
  }
  if (isWhole && groups->isAligned(target)) {
#pragma unroll
    for (u32 g = 0; g < kGroups; ++g) groups[g].storeAligned(target + g * kApart);
  } else {
#pragma unroll
    for (u32 g = 0; g < kGroups; ++g) groups[g].store(target + g * kApart, left - int(g * kApart));
  }
}

}  // namespace uvec
