// The arguments of the kernels of `matmul` and `nearest`, which src/ops/products writes. src/ops/nearest.ts has the
// method.
#pragma once

#include "kernels/ops/elements.h"

namespace uvec {

// The operands' types, as in elements.h.
#define UVEC_OPERAND_TYPES(X) X(int8, signed char) X(uint8, u8) UVEC_FLOAT_TYPES(X)

constexpr u32 kBatchAxes = 7;

// The origin and the strides are in elements.
struct Matrix {
  OperandSpan elements;
  long long origin, outerStride, innerStride;
  long long batchStrides[kBatchAxes];
};

// How a tile's sum for a query and a row becomes a key, of which the largest is the best. The expanded form of the
// squared distance leaves out the query's own squares. For the direct form, the tile sums squared differences.
enum KeyForm { kDotKey, kCosineKey, kExpandedKey, kDirectKey };

// The rows of a group differ only in so many bits of their indices, which take the place of a key's last ones.
constexpr u32 kLeastGroupRows = 4, kMostGroupRows = 64;

// A short list has smaller groups than were planned: the least that give at most `listGroups`. Its best rows would
// otherwise share groups, of which all rows have to be scored.
UVEC_SHARED u32 groupRowsOfList(u64 listed, u64 listGroups, u32 planned) {
  u32 rows = kLeastGroupRows;
  while (rows < planned && listed > rows * listGroups) rows *= 2;
  return rows;
}

// `a` is m × k and `b` is n × k. The first batch axis cuts k into parts of `partLength`.
//
// With a `target`, each sum is stored there, plus any `bias`. Otherwise `a` has queries and `b` has rows. For each
// query and each group of rows, `bests` then gets the two largest keys. For each group any `reaches` gets its largest
// norm, with a sign if it has a NaN.
//
// With a `list` of 32-bit indices, the rows are only those that it names, and `listed` holds their number in place of
// `n`. The plan cannot know that number, so a GPU's blocks then take one tile after another.
struct ProductParams {
  Matrix a, b, target, bias;
  OperandSpan bests, reaches, list, listed;
  u64 m, n, k, partLength, groupRows, listGroups, keyForm;
  u64 batch[kBatchAxes];
  Type type, targetType, biasType;
};

// The key of a row that does not count. Norms above kWildNorm may overflow in a key, and for a cosine those below
// kTinyNorm may vanish. The reach of a group with such a row is infinite.
constexpr float kNoKey = -3e38f, kWildNorm = 1e18f, kTinyNorm = 1e-12f;

// Finds each query's best `count` rows from those bounds. A team keeps `room` candidates, in `lists` or else in shared
// memory, and 2 to the `laneBits` of its threads score one together. `error` has the bits of a float: the relative
// error of a tile's sum.
//
// `list` and `listed` are as above. A candidate's row is then a place in the list, and the groups are those of the
// list.
//
// With several `slices`, each has a team, which puts its best in `found`. A further launch merges those.
struct RankParams {
  Matrix queries, rows;
  OperandSpan scores, indices, bests, reaches, list, listed, lists, found;
  u64 n;
  Type scoreType;
  u32 m, k, count, groups, groupRows, listGroups, keyForm, indexBytes, error;
  u32 teamThreads, laneBits, room, slots, slices, sliceGroups, isMerging;
};

constexpr u32 kCandidateBytes = 16;

}  // namespace uvec
