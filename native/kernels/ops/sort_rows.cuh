// Sorting rows that fit a block, with a bitonic network, and merging a few such tiles by ranking each element in all.
#pragma once

#include "kernels/ops/groups.cuh"

namespace uvec {

// A key and its position, which breaks ties. Both fit one word unless the key has 8 bytes.
template <class Bits>
struct SortItem {
  using Word = typename Choice<sizeof(Bits) <= 2, u32, u64>::Is;
  static constexpr bool kIsApart = sizeof(Bits) == 8;

  __device__ static SortItem of(Word key, u32 position) { return {kIsApart ? key : key << 16 | position, position}; }
  __device__ u32 position() const { return kIsApart ? apart : word & 0xffff; }
  __device__ bool operator<(SortItem other) const {
    return word < other.word || (kIsApart && word == other.word && apart < other.apart);
  }
  __device__ SortItem fromLane(u32 flips) const {
    return {__shfl_xor_sync(kWholeWarp, word, flips), kIsApart ? __shfl_xor_sync(kWholeWarp, apart, flips) : 0};
  }

  Word word;
  u32 apart;
};

// A block takes as many tiles as fit when each is padded to a power of two. A thread has four neighbouring slots.
template <class Bits>
__device__ void sortRows(const RowSortParams& p) {
  using Item = SortItem<Bits>;
  extern __shared__ u64 exchanged[];
  auto* words = reinterpret_cast<typename Item::Word*>(exchanged);
  u16* aparts = reinterpret_cast<u16*>(words + kSlotsPerThread * blockDim.x);
  const KeyOrder<Bits> order(p.type, p.isReversed);
  const u32 shift = max(32 - __clz(u32(p.tileLength) - 1), 2), padded = 1 << shift,
            slot = kSlotsPerThread * threadIdx.x;
  const u32 tiles = (u32(p.length) + u32(p.tileLength) - 1) / u32(p.tileLength), place = slot & (padded - 1);
  const u64 tile = (u64{blockIdx.x} * blockDim.x * kSlotsPerThread + slot) >> shift,
            row = tiles > 1 ? u32(tile) / tiles : tile;
  const u32 first = (tile - row * tiles) * p.tileLength,
            length = row < p.rows ? lesser(p.tileLength, p.length - first) : 0;
  const Bits* source = placeIn<const Bits>(p.source, row, first);

  Item items[kSlotsPerThread];
#pragma unroll
  for (u32 at = 0; at < kSlotsPerThread; ++at)
    items[at] =
        Item::of(place + at < length ? order(source[(place + at) * p.source.step]) : order.kLargest, place + at);
  const auto orderOwn = [&](u32 low, u32 high, bool falls) {
    const Item a = items[low], b = items[high];
    const bool swaps = (b < a) != falls;
    items[low] = swaps ? b : a, items[high] = swaps ? a : b;
  };
  orderOwn(0, 1, false), orderOwn(2, 3, true);
#pragma unroll 1
  for (u32 run = kSlotsPerThread; run <= padded; run *= 2) {
    const bool falls = place & run;
#pragma unroll 1
    for (u32 flips = run / (2 * kSlotsPerThread); flips > 0; flips /= 2) {
      Item others[kSlotsPerThread];
      if (flips >= kWarp) {
        __syncthreads();
#pragma unroll
        for (u32 at = 0; at < kSlotsPerThread; ++at) {
          words[at * blockDim.x + threadIdx.x] = items[at].word;
          if (Item::kIsApart) aparts[at * blockDim.x + threadIdx.x] = items[at].apart;
        }
        __syncthreads();
#pragma unroll
        for (u32 at = 0, other = threadIdx.x ^ flips; at < kSlotsPerThread; ++at, other += blockDim.x)
          others[at] = {words[other], Item::kIsApart ? aparts[other] : 0u};
      } else {
#pragma unroll
        for (u32 at = 0; at < kSlotsPerThread; ++at) others[at] = items[at].fromLane(flips);
      }
      const bool takesLarger = ((threadIdx.x & flips) != 0) != falls;
#pragma unroll
      for (u32 at = 0; at < kSlotsPerThread; ++at) {
        if ((items[at] < others[at]) == takesLarger) items[at] = others[at];
      }
    }
    orderOwn(0, 2, falls), orderOwn(1, 3, falls);
    orderOwn(0, 1, falls), orderOwn(2, 3, falls);
  }

  const u32 kept = lesser(p.kept, length);
  if (place >= kept) return;
  Bits* values = placeIn<Bits>(p.values, row, first + place);
  const i64 indices = offsetIn(p.indices, row, first + place);
  u64 positions = 0;
#pragma unroll
  for (u32 at = 0; at < kSlotsPerThread; ++at) positions |= u64{items[at].position()} << 16 * at;
#pragma unroll 1
  for (int at = 0; at < min(kSlotsPerThread, kept - place); ++at, positions >>= 16) {
    const u32 position = positions & 0xffff;
    if (p.values.elements.bytes > 0) values[at * p.values.step] = source[position * p.source.step];
    if (p.indices.elements.bytes == 0) continue;
    const u64 index = p.sourceIndices.bytes > 0
                          ? loadIndex(p.sourceIndices, p.indexBytes, row * p.length + first + position)
                          : first + position;
    storeIndex(p.indices.elements, p.indexBytes, indices + at * p.indices.step, index);
  }
}

// An element's place is the number of those that go before it. Neighbouring lanes count them, each in one tile.
template <class Bits>
__device__ void mergeTiles(const RowSortParams& p) {
  const KeyOrder<Bits> order(p.type, p.isReversed);
  const u32 length = p.length, tileLength = p.tileLength, shift = 32 - __clz((length - 1) / tileLength);
  const u32 element = min(u32(gridIndex() >> shift), u32(p.rows) * length - 1), row = element / length,
            own = element % length;
  const u32 first = (threadIdx.x & ((1 << shift) - 1)) * tileLength;
  const Bits* source = elementsOf<const Bits>(p.source.elements) + row * length;
  const Bits bits = source[own];
  const auto key = order(bits);
  u32 before = 0;
#pragma unroll 1
  for (u32 step = tileLength; step > 0; step /= 2) {
    const u32 at = first + before + step - 1;
    if (before + step > tileLength || at >= length) continue;
    const auto other = order(source[at]);
    if (other < key || (other == key && at < own)) before += step;
  }
  for (u32 flips = 1; flips < 1 << shift; flips *= 2) before += __shfl_xor_sync(kWholeWarp, before, flips);
  if (first > 0 || before >= p.kept || gridIndex() >> shift > element) return;
  if (p.values.elements.bytes > 0) *placeIn<Bits>(p.values, row, before) = bits;
  if (p.indices.elements.bytes > 0)
    storeIndex(p.indices.elements, p.indexBytes, offsetIn(p.indices, row, before),
               loadIndex(p.sourceIndices, p.indexBytes, element));
}

}  // namespace uvec
