// The arguments of the kernels that copy batches of ranges, and the bounds check. The GPU and the host share this code.
#pragma once

#include "params.h"

namespace uvec {

constexpr u64 kNoRange = ~0ull;
// No memory is this large, and sums of a few such sizes do not wrap around.
constexpr u64 kMostRangeBytes = 1ull << 56;

// The most threads of a check that is one block.
constexpr u32 kLoneCheckThreads = 1024;

// One number for each range, of 4 or 8 bytes.
struct RangeColumn {
  PartAddress address;
  u64 width;
};

// Range N begins at base + begins[N] * unit, and must end by base + limit * unit.
struct RangeSide {
  RangeColumn begins;
  PartAddress base;
  u64 unit;
  u64 limit;
};

// The lowest range that is out of bounds, and one whose target overlaps another's.
struct RangeVerdict {
  u64 outOfBounds;
  u64 overlapping;
};

// What the check finds out for the copy.
struct RangePlan {
  u32 refused;
  u32 overflowed;
  u64 unlistedBytes;
  u64 listed;    // the number of listed ranges and of their pieces, in one word so that one addition claims both
  u64 relisted;  // the same for the list that replaces one that overflowed
};

// A range so large that many warps share it. The list is in the order of `firstPiece`.
struct ListedRange {
  u64 firstPiece;
  u64 source;
  u64 target;
  u64 bytes;
};

struct RangesParams {
  RangeSide source;
  RangeSide target;
  RangeColumn lengths;
  u64 count;
  u64 elementBytes;
  u64 longest;  // kMostRangeBytes in elements
  PartAddress verdict, plan, list, marks;
  u64 checkResets;  // the check is one block, which does the reset itself. There are then no marks.
  u64 listCapacity;
  u64 listedAbove;  // in bytes
  u64 markWords;    // of 32 bits, one for each element of the target; none unless overlaps are refused
};

// For addresses in the memory of the host or of an emulated GPU. One kernel checks the batch, and may copy it.
struct AddressedRangesParams {
  RangesParams batch;
  u64 device, copies;
};

struct ResolvedRange {
  u64 source;
  u64 target;
  u64 bytes;  // none if it is out of bounds
  u64 targetBegin;
  u64 length;
  bool valid;
};

UVEC_SHARED u64 columnAt(const RangeColumn& column, u64 index) {
  return column.width == 4 ? reinterpret_cast<const u32*>(column.address)[index]
                           : reinterpret_cast<const u64*>(column.address)[index];
}

UVEC_SHARED bool fitsSide(const RangeSide& side, u64 begin, u64 bytes) {
  return begin <= side.limit && bytes <= (side.limit - begin) * side.unit && (bytes == 0 || (side.base | begin) != 0);
}

// Every use of a descriptor goes through this, so one that changes after the check still cannot lead out of bounds.
UVEC_SHARED ResolvedRange resolveRange(const RangesParams& p, u64 index) {
  const u64 from = columnAt(p.source.begins, index), to = columnAt(p.target.begins, index);
  const u64 length = columnAt(p.lengths, index), bytes = length * p.elementBytes;
  const bool valid = length <= p.longest && fitsSide(p.source, from, bytes) && fitsSide(p.target, to, bytes);
  return {
      p.source.base + from * p.source.unit, p.target.base + to * p.target.unit, valid ? bytes : 0, to, length, valid};
}

UVEC_SHARED RangePlan& planOf(const RangesParams& p) { return *reinterpret_cast<RangePlan*>(p.plan); }
UVEC_SHARED RangeVerdict& verdictOf(const RangesParams& p) { return *reinterpret_cast<RangeVerdict*>(p.verdict); }
UVEC_SHARED ListedRange* listOf(const RangesParams& p) { return reinterpret_cast<ListedRange*>(p.list); }
UVEC_SHARED u32* marksOf(const RangesParams& p) { return reinterpret_cast<u32*>(p.marks); }

UVEC_SHARED void resetVerdict(const RangesParams& p) {
  planOf(p) = {};
  verdictOf(p) = {kNoRange, kNoRange};
}

// The bits of mark word `word` that stand for elements `begin` to `end`, of which it holds at least one.
UVEC_SHARED u32 markBits(u64 word, u64 begin, u64 end) {
  const u32 from = word == begin / 32 ? ~0u << begin % 32 : ~0u;
  return word == end / 32 ? from & ~(~0u << end % 32) : from;
}

}  // namespace uvec
