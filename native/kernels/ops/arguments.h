// The arguments of the kernels of uvec/ops, which src/ops writes. A source is `rows` rows of `length` elements, without
// gaps. A result that is not wanted has an empty span.
#pragma once

#include "kernels/ops/elements.h"

namespace uvec {

constexpr u32 kConvertedPerBlock = 2048;

struct ConvertParams {
  OperandSpan target, source;
  u64 count;
  Type targetType, sourceType;
};

// What a part of a row reduces to: a sum's bits, or the best key and its first index.
struct Partial {
  u64 value, index;
};

// Each part of a row is reduced by a team of `lanes` threads: a power of two up to 32, or a whole block. With one part
// to a row that gives the results. Otherwise it gives `partials`, and a second launch with `isSecond` joins them.
struct ReduceParams {
  OperandSpan values, indices, partials, source;
  u64 rows, length, parts, partLength, lanes, isSecond;
  Type type;
  u64 isMinimum, indexBytes;
};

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

// The words that each thread gathers at once.
constexpr u32 kGatheredAtOnce = 2;

// Rows of `rowBytes` go from the places that `indices` names, or to them. Those places are below `limit`. `verdict` is
// empty, or a u64 that begins as all ones and gets the position of the first index that is out of range. Nothing is
// moved if it has been set by then. `owners` is a hash table of zeros, whose size is a power of two. `wanted` is empty,
// or a u64 that says how many rows to gather. None is gathered if that is above `count`.
struct IndexedParams {
  OperandSpan target, source, indices, verdict, owners, wanted;
  u64 count, rowBytes, limit;
  Type indexType;
};

UVEC_SHARED u64 rowsToGather(const IndexedParams& p) {
  const u64 wanted = p.wanted.bytes > 0 ? *elementsOf<const u64>(p.wanted) : p.count;
  return wanted <= p.count ? wanted : 0;
}

constexpr u64 kAllInRange = ~u64{0};

// A negative index becomes larger than any limit.
UVEC_SHARED u64 indexAt(const IndexedParams& p, u64 at) {
  u64 index = 0;
  withType(p.indexType, [&](auto sample) {
    using Index = decltype(sample);
    if constexpr (!kIsFloat<Index>) index = elementsOf<const Index>(p.indices)[at];
  });
  return index;
}

struct alignas(16) Word16 {
  u64 halves[2];
};

// Calls `visit` with the widest word in which all rows can be moved.
template <class Visit>
UVEC_SHARED void withWord(const IndexedParams& p, Visit visit) {
  const u64 bits = p.target.address | p.source.address | p.rowBytes;
  if (bits % 16 == 0) return visit(Word16{});
  if (bits % 8 == 0) return visit(u64{});
  if (bits % 4 == 0) return visit(u32{});
  return bits % 2 == 0 ? visit(u16{}) : visit(u8{});
}

}  // namespace uvec
