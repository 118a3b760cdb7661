// The arguments of the kernels that copy between two strided layouts. src/run/copy-plan.ts writes them.
#pragma once

#include "params.h"

namespace uvec {

constexpr u32 kStridedAxes = 9;  // a tensor's eight, and the words of an element
constexpr u32 kStridedThreads = 256;

// How many accesses of this width each thread has in flight.
constexpr u32 kDirectAccesses = 4;
template <u32 bytes>
constexpr u32 kTileAccesses = bytes <= 4 ? 16 : 64 / bytes;

// The most that a tile holds.
constexpr u32 kTileBytes = kStridedThreads * 64;

// For n below 2³¹, n / size is (n + the high half of n * magic) >> shift.
struct StridedAxis {
  long long sourceStep;  // in bytes
  long long targetStep;
  u32 size;
  u32 magic;
  u32 shift;
};

// Visits `count` places, fewer than 2³¹, the first axis fastest. As a kernel's argument: copies a word at each.
struct StridedParams {
  OperandSpan target;
  OperandSpan source;
  u64 targetOffset;  // of the first place
  u64 sourceOffset;
  u32 count;
  u32 wordBytes;
  u32 rank;
  bool revisitsLines;  // of the source. Otherwise loads are faster if they pass the first cache by.
  StridedAxis axes[kStridedAxes];
};

// For n below 2¹⁶, n / length is the high half of n * magic.
struct TileSide {
  int sourceStep;
  int targetStep;
  u32 size;    // of the whole axis
  u32 length;  // of a tile, at least 2
  u32 magic;
};

// Copies a tile at each place of `tiles`, whose first two axes count tiles along `written` and `read`.
struct TileParams {
  StridedParams tiles;
  TileSide written;  // the target's fastest axis
  TileSide read;     // the source's
};

}  // namespace uvec
