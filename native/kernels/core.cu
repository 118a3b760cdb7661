// The kernels that every GPU loads as it starts.
#include "digest.h"
#include "grid.h"

using namespace uvec;

extern "C" __global__ void uvec_fill(FillParams p) {
  const uint4 pattern = make_uint4(p.pattern[0], p.pattern[1], p.pattern[2], p.pattern[3]);
  const u64 end = p.target + p.bytes;
  for (u64 at = (p.target & ~15ull) + 16 * gridIndex(); at < end; at += 16 * gridSize()) {
    if (at >= p.target && at + 16 <= end) {
      *reinterpret_cast<uint4*>(at) = pattern;
      continue;
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      if (at + i >= p.target && at + i < end) *reinterpret_cast<u8*>(at + i) = p.pattern[i / 4] >> 8 * (i % 4);
    }
  }
}

template <class Word>
__device__ void repeat(const RepeatParams& p) {
  Word* target = reinterpret_cast<Word*>(p.target);
  const Word* element = reinterpret_cast<const Word*>(p.element);
  const u64 period = p.elementBytes / sizeof(Word);
  const u64 step = gridSize() % period;
  u64 phase = gridIndex() % period;
  for (u64 i = gridIndex(); i < p.bytes / sizeof(Word); i += gridSize()) {
    target[i] = element[phase];
    phase += step;
    if (phase >= period) phase -= period;
  }
}

extern "C" __global__ void uvec_repeat(RepeatParams p) {
  if ((p.target | p.elementBytes) % 4 == 0) {
    repeat<u32>(p);
  } else {
    repeat<u8>(p);
  }
}

extern "C" __global__ void uvec_digest(DigestParams p) {
  u64 sum = 0;
  for (u64 index = gridIndex(); index * 8 < p.bytes; index += gridSize()) sum += digestTerm(p, index);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
  if (threadIdx.x % 32 == 0 && sum != 0) atomicAdd(reinterpret_cast<u64*>(p.result), sum);
}
