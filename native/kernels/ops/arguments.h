// The arguments of the hand-written kernels of uvec/ops, which src/ops writes. A source is `rows` rows of `length`
// elements, without gaps. A result that is not wanted has an empty span.
#pragma once

#include "kernels/ops/elements.h"

namespace uvec {

// `states` has zeros for each tile of each row. Short rows need none, and take `lanes` threads each.
struct ScanParams {
  OperandSpan target, source, states;
  u64 rows, length, lanes, isExclusive;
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

constexpr u32 kMostTopK = 2048;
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

// The first `k` of each row of `order`, and the elements that they name.
struct TakeParams {
  OperandSpan values, indices, source, order;
  u64 rows, length, k, indexBytes;
};

// One pass of a radix sort goes by one byte of the keys, the lowest first. Without `sourceIndices`, it takes each
// element's position. `starts` has, for each row and pass, where each of the 256 digits begins. `states` has a u64 for
// each digit of each tile, and then one for each pass. Both are zeros before the digits are counted.
struct SortParams {
  OperandSpan target, targetIndices, source, sourceIndices, starts, states;
  u64 rows, length, pass;
  Type type;
  u64 isReversed, indexBytes;
};

constexpr u32 kDigits = 256;
constexpr u32 kLongestShortRow = 2048, kShortSortThreads = 512;
constexpr u32 kCountedPerBlock = 65536;
// A block of a pass has so many threads, and each takes so many elements: fewer if a key or an index has 8 bytes.
constexpr u32 kSortThreads = 384, kSortThreadsWithIndices = 512;
constexpr u32 kSortItems = 16, kWideSortItems = 10;

constexpr u32 kMaskTile = 8192;

// A mask becomes one bit for each element, and a count for each tile. An element is set if it has any of `valueBits`.
struct MaskParams {
  OperandSpan bits, counts, mask;
  u64 length, valueBits;
};

// Keeps the elements whose bit is set, or with an empty source their indices. It writes nothing unless the target has
// room for all of them. `ends` are the running sums of the counts.
struct CompactParams {
  OperandSpan target, source, bits, ends;
  u64 length;
};

UVEC_SHARED u64 keptInAll(const CompactParams& p) { return elementsOf<const u64>(p.ends)[p.ends.bytes / 8 - 1]; }

}  // namespace uvec
