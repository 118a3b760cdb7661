// The kernels that every GPU loads as it starts.
#include "digest.h"

using namespace uvec;

extern "C" __global__ void uvec_fill(FillParams p) {
  const u64 begin = p.target.address, end = begin + p.target.bytes;
  // The pattern is rotated, so that it lines up with the aligned words of memory instead of with the target's start.
  const u32 bits = 8 * (begin % 8);
  const u64 first = begin & 8 ? p.pattern[1] : p.pattern[0], second = begin & 8 ? p.pattern[0] : p.pattern[1];
  const u64 low = bits ? first << bits | second >> (64 - bits) : first;
  const u64 high = bits ? second << bits | first >> (64 - bits) : second;
  for (u64 at = (begin & ~15ull) + 16 * gridIndex(); at < end; at += 16 * gridSize()) {
    if (at >= begin && at + 16 <= end) {
      *reinterpret_cast<ulonglong2*>(at) = make_ulonglong2(low, high);
      continue;
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      if (at + i >= begin && at + i < end) *reinterpret_cast<u8*>(at + i) = (i < 8 ? low : high) >> 8 * (i % 8);
    }
  }
}

extern "C" __global__ void uvec_store(StoreParams p) {
  if (threadIdx.x < p.target.bytes) reinterpret_cast<u8*>(p.target.address)[threadIdx.x] = p.bytes[threadIdx.x];
}

template <class Word>
__device__ void repeat(const RepeatParams& p) {
  Word* target = reinterpret_cast<Word*>(p.target.address);
  const Word* element = reinterpret_cast<const Word*>(p.element.address);
  const u64 period = p.element.bytes / sizeof(Word);
  const u64 step = gridSize() % period;
  u64 phase = gridIndex() % period;
  for (u64 i = gridIndex(); i < p.target.bytes / sizeof(Word); i += gridSize()) {
    target[i] = element[phase];
    phase += step;
    if (phase >= period) phase -= period;
  }
}

extern "C" __global__ void uvec_repeat(RepeatParams p) {
  if ((p.target.address | p.element.bytes) % 4 == 0) {
    repeat<u32>(p);
  } else {
    repeat<u8>(p);
  }
}

extern "C" __global__ void uvec_digest(DigestParams p) {
  u64 sum = 0;
  for (u64 index = gridIndex(); index * 8 < p.first.bytes; index += gridSize()) sum += digestTerm(p, index);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
  if (threadIdx.x % 32 == 0 && sum != 0) atomicAdd(reinterpret_cast<u64*>(p.result.address), sum);
}

// A warp to a piece. Across the bus a load takes microseconds, so all of a piece's are made before its first store.
extern "C" __global__ void uvec_sparse_copy(SparseCopyParams p) {
  constexpr u32 kInFlight = 8;
  const u32 lane = threadIdx.x % 32;
  for (u64 index = gridIndex() / 32; index < p.count; index += gridSize() / 32) {
    const SparseCopyPiece piece = reinterpret_cast<const SparseCopyPiece*>(p.pieces)[index];
    const u64 source = p.source + piece.offset, target = p.target + piece.offset;
    const u32 bytes = piece.bytes, head = (source ^ target) % 16 != 0 ? bytes : min(bytes, -u32(target) % 16);
    const u32 words = (bytes - head) / 16;
    for (u32 first = lane; first < words; first += 32 * kInFlight) {
      uint4 held[kInFlight];
#pragma unroll
      for (u32 i = 0; i < kInFlight; ++i) {
        if (first + 32 * i < words) held[i] = reinterpret_cast<const uint4*>(source + head)[first + 32 * i];
      }
#pragma unroll
      for (u32 i = 0; i < kInFlight; ++i) {
        if (first + 32 * i < words) reinterpret_cast<uint4*>(target + head)[first + 32 * i] = held[i];
      }
    }
    for (u32 edge = lane; edge < bytes - 16 * words; edge += 32) {
      const u32 at = edge < head ? edge : edge + 16 * words;
      reinterpret_cast<u8*>(target)[at] = reinterpret_cast<const u8*>(source)[at];
    }
  }
}
