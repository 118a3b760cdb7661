// Copies between two strided layouts: directly where their fastest axes agree, and through tiles where they differ.
#include "strided_params.h"

using namespace uvec;

namespace {

__device__ u32 divide(u32 n, const StridedAxis& axis) { return (n + __umulhi(n, axis.magic)) >> axis.shift; }

template <class Word>
__device__ void copyDirectly(const StridedParams& p) {
  const u32 first = blockIdx.x * (kStridedThreads * kDirectAccesses) + threadIdx.x;
  u32 rest[kDirectAccesses];
  u64 source[kDirectAccesses], target[kDirectAccesses];
#pragma unroll
  for (u32 k = 0; k < kDirectAccesses; ++k) {
    rest[k] = min(first + k * kStridedThreads, p.count - 1);
    source[k] = p.source.address + p.sourceOffset;
    target[k] = p.target.address + p.targetOffset;
  }
#pragma unroll 1
  for (u32 index = 0; index < p.rank; ++index) {
    const StridedAxis axis = p.axes[index];
#pragma unroll
    for (u32 k = 0; k < kDirectAccesses; ++k) {
      const u32 quotient = divide(rest[k], axis), at = rest[k] - quotient * axis.size;
      source[k] += at * axis.sourceStep;
      target[k] += at * axis.targetStep;
      rest[k] = quotient;
    }
  }
  Word words[kDirectAccesses];
#pragma unroll
  for (u32 k = 0; k < kDirectAccesses; ++k) {
    const Word* address = reinterpret_cast<const Word*>(source[k]);
    words[k] = p.revisitsLines ? __ldg(address) : __ldcg(address);
  }
#pragma unroll
  for (u32 k = 0; k < kDirectAccesses; ++k) {
    if (first + k * kStridedThreads < p.count) __stwb(reinterpret_cast<Word*>(target[k]), words[k]);
  }
}

struct Cell {
  int fast, slow;
};

// Word `index` of a tile that is walked with `side` fastest.
__device__ Cell cellOf(u32 index, const TileSide& side) {
  const u32 slow = __umulhi(index, side.magic);
  return {static_cast<int>(index - slow * side.length), static_cast<int>(slow)};
}

__device__ long long offsetOf(Cell cell, int fastStep, int slowStep) {
  return static_cast<long long>(cell.fast) * fastStep + static_cast<long long>(cell.slow) * slowStep;
}

// An Access is one Word, or several that follow each other both in memory and in the walk of a tile.
template <class Word, class Access>
__device__ void copyTile(const TileParams& p) {
  constexpr u32 kPack = sizeof(Access) / sizeof(Word), kAccesses = kTileAccesses<sizeof(Access)>;
  extern __shared__ uint4 memory[];
  Word* tile = reinterpret_cast<Word*>(memory);
  const u32 pitch = p.read.length | 1;  // odd, so that a column lies in all banks

  u64 source = p.tiles.source.address + p.tiles.sourceOffset, target = p.tiles.target.address + p.tiles.targetOffset;
  u32 rest = blockIdx.x;
  const auto advance = [&](const StridedAxis& axis) {
    const u32 quotient = divide(rest, axis), at = rest - quotient * axis.size;
    source += at * axis.sourceStep;
    target += at * axis.targetStep;
    rest = quotient;
    return at;
  };
  const int rows = min(p.written.length, p.written.size - advance(p.tiles.axes[0]) * p.written.length);
  const int columns = min(p.read.length, p.read.size - advance(p.tiles.axes[1]) * p.read.length);
#pragma unroll 1
  for (u32 index = 2; index < p.tiles.rank; ++index) advance(p.tiles.axes[index]);

  Access loaded[kAccesses];
#pragma unroll
  for (u32 k = 0; k < kAccesses; ++k) {
    // Past the edge it reads the first cell again: loads that nothing guards are all issued before the first wait.
    Cell cell = cellOf((k * kStridedThreads + threadIdx.x) * kPack, p.read);
    if (cell.fast >= columns || cell.slow >= rows) cell = {0, 0};
    loaded[k] =
        __ldcg(reinterpret_cast<const Access*>(source + offsetOf(cell, p.read.sourceStep, p.written.sourceStep)));
  }
#pragma unroll
  for (u32 k = 0; k < kAccesses; ++k) {
#pragma unroll
    for (u32 part = 0; part < kPack; ++part) {
      const u32 index = (k * kStridedThreads + threadIdx.x) * kPack + part;
      Word& word = tile[index + cellOf(index, p.read).slow * (pitch - p.read.length)];
      if constexpr (kPack == 1) {
        word = loaded[k];
      } else {
        word = loaded[k] >> 8 * sizeof(Word) * part;
      }
    }
  }
  __syncthreads();
#pragma unroll
  for (u32 k = 0; k < kAccesses; ++k) {
    const u32 index = (k * kStridedThreads + threadIdx.x) * kPack;
    const Cell cell = cellOf(index, p.written);
    if (cell.fast >= rows || cell.slow >= columns) continue;
    Access value = tile[cell.fast * pitch + cell.slow];
    if constexpr (kPack > 1) {
#pragma unroll
      for (u32 part = 1; part < kPack; ++part) {
        const Cell next = cellOf(index + part, p.written);
        value |= Access{tile[next.fast * pitch + next.slow]} << 8 * sizeof(Word) * part;
      }
    }
    __stwb(reinterpret_cast<Access*>(target + offsetOf(cell, p.written.targetStep, p.read.targetStep)), value);
  }
}

}  // namespace

#define UVEC_DIRECT(name, Word) \
  extern "C" __global__ void __launch_bounds__(kStridedThreads) name(StridedParams p) { copyDirectly<Word>(p); }
#define UVEC_TILED(name, Word, Access) \
  extern "C" __global__ void __launch_bounds__(kStridedThreads, 4) name(TileParams p) { copyTile<Word, Access>(p); }

UVEC_DIRECT(uvec_strided_1, u8)
UVEC_DIRECT(uvec_strided_2, unsigned short)
UVEC_DIRECT(uvec_strided_4, u32)
UVEC_DIRECT(uvec_strided_8, u64)
UVEC_DIRECT(uvec_strided_16, uint4)
UVEC_TILED(uvec_tiled_1, u8, u8)
UVEC_TILED(uvec_tiled_2, unsigned short, unsigned short)
UVEC_TILED(uvec_tiled_4, u32, u32)
UVEC_TILED(uvec_tiled_8, u64, u64)
UVEC_TILED(uvec_tiled_16, uint4, uint4)
UVEC_TILED(uvec_tiled_packed_1, u8, u32)
UVEC_TILED(uvec_tiled_packed_2, unsigned short, u32)
