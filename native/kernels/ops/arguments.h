// The arguments of the hand-written kernels of uvec/ops, which src/ops writes. A source is `rows` rows of `length`
// elements, which have no gaps unless they are `StridedRows`. A result that is not wanted has an empty span.
#pragma once

#include "kernels/ops/elements.h"

namespace uvec {

// `states` has zeros for each tile of each row.
struct ScanParams {
  OperandSpan target, source, states;
  u64 rows, length, isExclusive;
};

constexpr u32 kScanTileBytes = 32768, kScanStateBytes = 16;

constexpr u32 kMaximaBytesPerBlock = 16384;

// Gives the largest key in each run of `fanOut` elements, which take from 16 to 512 bytes.
struct MaximaParams {
  OperandSpan maxima, source;
  u64 rows, length, fanOut;
  Type type;
  u64 isReversed;
};

// Above `kMostRanked`, `top_k` leaves its results in the order of their indices.
constexpr u32 kMostTopK = 2048, kMostRanked = 128;
constexpr u32 kCandidatesPerThread = 16;
constexpr u32 kMostLevels = 20;

// Level 0 is the source, and each further one has the maxima of the one before, at its offset in `levels`.
struct TopKParams {
  OperandSpan values, indices, source, levels;
  u64 rows, length, k, fanOut;
  Type type;
  u64 isReversed, indexBytes, topLevel;
  u64 offsets[kMostLevels];
};

// `runs` names, for each row and in rising order, `k` runs of `fanOut` elements. `open_runs` stores the keys of those
// in `values`, with 0 past a row's end. `take` gets the first `k` in each row of `order`, which has `ordered` places
// among such keys, or without `runs` among the elements. It stores those elements and their indices.
struct TakeParams {
  OperandSpan values, indices, source, runs, order;
  u64 rows, length, k, fanOut, ordered;
  Type type;
  u64 isReversed, indexBytes;
};

// The index of the element at a place among a row's keys.
UVEC_SHARED u64 indexOfKey(const TakeParams& p, u64 row, u64 place) {
  const u64 run = quotient(place, p.fanOut);
  return loadIndex(p.runs, p.indexBytes, row * p.k + run) * p.fanOut + place - run * p.fanOut;
}

template <class Bits>
UVEC_SHARED void openRun(const TakeParams& p, u64 at) {
  const u64 row = quotient(at, p.k * p.fanOut), index = indexOfKey(p, row, at - row * p.k * p.fanOut);
  const KeyOrder<Bits> order(p.type, p.isReversed);
  elementsOf<Bits>(p.values)[at] =
      index < p.length ? order(elementsOf<const Bits>(p.source)[row * p.length + index]) : 0;
}

template <class Bits>
UVEC_SHARED void takeChosen(const TakeParams& p, u64 at) {
  const u64 row = quotient(at, p.k), place = loadIndex(p.order, p.indexBytes, row * p.ordered + at - row * p.k);
  const u64 index = p.runs.bytes > 0 ? indexOfKey(p, row, place) : place;
  elementsOf<Bits>(p.values)[at] = elementsOf<const Bits>(p.source)[row * p.length + index];
  storeIndex(p.indices, p.indexBytes, at, index);
}

// In elements. The rows lie along two axes, of which the faster has the size `inner`. That is 1 from 2³² rows on.
struct StridedRows {
  OperandSpan elements;
  u64 inner;
  long long origin, outerStride, innerStride, step;
};

UVEC_SHARED i64 offsetIn(const StridedRows& rows, u64 row, u64 place) {
  const u32 outer = u32(row) / u32(rows.inner), inner = u32(row) - outer * u32(rows.inner);
  return rows.origin + i64(row >> 32 << 32 | outer) * rows.outerStride + inner * rows.innerStride +
         i64(place) * rows.step;
}

template <class T>
UVEC_SHARED T* placeIn(const StridedRows& rows, u64 row, u64 place) {
  return elementsOf<T>(rows.elements) + offsetIn(rows, row, place);
}

// For the CPU. The rows have a step of 1. It stores each one's extreme, or with `indexBytes` the index of that.
struct ExtremeParams {
  StridedRows source;
  OperandSpan target;
  u64 rows, length;
  Type type;
  u64 isLeast, indexBytes;
};

// `sort_rows` sorts each tile of each row by itself, and stores the first `kept` of it. With `sourceIndices`, which
// have no gaps, it stores those instead of the positions. `merge_tiles` takes up to 32 sorted tiles without gaps.
struct RowSortParams {
  StridedRows source, values, indices;
  OperandSpan sourceIndices;
  OperandSpan scratch;  // only the CPU has any, for the items of one long row
  u64 rows, length, tileLength, kept;
  Type type;
  u64 isReversed, indexBytes;
};

constexpr u32 kSlotsPerThread = 4, kLongestTile = 4096;

// One pass of a radix sort goes by one byte of the keys, the lowest first. Without `sourceIndices`, it takes each
// element's position. `starts` has, for each row and pass, where each of the 256 digits begins. `states` has a u64 for
// each digit of each tile, and then one for each pass. Both are zeros before the digits are counted.
struct SortParams {
  OperandSpan target, targetIndices, source, sourceIndices, starts, states;
  u64 rows, length, pass, countedPerBlock;
  Type type;
  u64 isReversed, indexBytes;
};

constexpr u32 kDigits = 256;
// A block of a pass has so many threads, and each takes so many elements: fewer if a key or an index has 8 bytes.
constexpr u32 kSortThreads = 384, kSortThreadsWithIndices = 512;
constexpr u32 kSortItems = 16, kWideSortItems = 10, kShortSortItems = 4;

constexpr u32 kMaskTile = 8192;

// A mask becomes one bit for each element, and a count for each tile. For `pack_mask` an element is set if it has any
// of `valueBits`, and for `pack_ends` if it is the last of a run of equal ones.
struct MaskParams {
  OperandSpan bits, counts, mask;
  u64 length, valueBits;
  Type type;
};

// Keeps the elements whose bit is set, or with an empty source their indices, and stores their number in `total`. It
// keeps none unless the target has room for all. With `pads` it fills the rest of the target with ones.
struct CompactParams {
  OperandSpan target, source, bits, counts, total;
  u64 length, pads;
  u64 areSummed;  // the counts are running sums already
};

// `marked` has `count` indices into the source. It stores the value and the length of each run of which that is the
// last element. A source that `isTable` has instead, at each of those, how often the value `first` plus that index has
// come.
struct RunParams {
  OperandSpan values, counts, source, marked;
  u64 count, indexBytes, isTable, first;
};

template <class Bits>
UVEC_SHARED void takeRun(const RunParams& p, u64 run) {
  const u64 own = loadIndex(p.marked, p.indexBytes, run),
            begin = run > 0 ? loadIndex(p.marked, p.indexBytes, run - 1) + 1 : 0;
  elementsOf<Bits>(p.values)[run] = p.isTable ? p.first + own : elementsOf<const Bits>(p.source)[begin];
  storeIndex(p.counts, p.indexBytes, run, p.isTable ? loadIndex(p.source, p.indexBytes, own) : own + 1 - begin);
}

}  // namespace uvec
