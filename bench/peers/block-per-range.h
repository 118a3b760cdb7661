// Two ways to copy a range with each block: the simple one, and one with wide accesses at any alignment.
#pragma once

#include <cstdint>

struct Batch {
  const uint8_t* source;
  uint8_t* target;
  const uint32_t* sourceBegins;
  const uint32_t* targetBegins;
  const uint32_t* lengths;
};

__device__ inline void copyBytes(const uint8_t* __restrict__ from, uint8_t* __restrict__ to, uint32_t length) {
#pragma unroll 8
  for (uint32_t i = threadIdx.x; i < length; i += blockDim.x) to[i] = from[i];
}

// 16 bytes a thread, from the aligned words of the source. The first byte lies `bits` into word `skip` of the first.
template <int skip>
__device__ void copyWords(const uint4* __restrict__ from, uint4* __restrict__ to, uint32_t count, uint32_t bits) {
#pragma unroll 4
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
    const uint4 low = from[i], high = from[i + (skip != 0 || bits != 0)];
    const uint32_t w[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    const auto at = [&](int k) { return __funnelshift_r(w[skip + k], w[skip + k + 1], bits); };
    to[i] = make_uint4(at(0), at(1), at(2), at(3));
  }
}

__global__ void bytesPerBlock(Batch b) {
  copyBytes(b.source + b.sourceBegins[blockIdx.x], b.target + b.targetBegins[blockIdx.x], b.lengths[blockIdx.x]);
}

__global__ void wordsPerBlock(Batch b) {
  const uint8_t* from = b.source + b.sourceBegins[blockIdx.x];
  uint8_t* to = b.target + b.targetBegins[blockIdx.x];
  const uint32_t length = b.lengths[blockIdx.x];
  const uint32_t head = min(length, static_cast<uint32_t>(-reinterpret_cast<uintptr_t>(to) % 16));
  const uint32_t count = (length - head) / 16, tail = head + 16 * count;
  const uint32_t shift = reinterpret_cast<uintptr_t>(from + head) % 16, bits = shift % 4 * 8;
  const auto* fromWords = reinterpret_cast<const uint4*>(from + head - shift);
  auto* toWords = reinterpret_cast<uint4*>(to + head);

  // A block has at least 32 threads. The edges are loaded first, so that the body does not wait for them.
  const uint32_t edge = threadIdx.x < 16 ? threadIdx.x : tail + threadIdx.x - 16;
  const bool hasEdge = edge < (threadIdx.x < 16 ? head : length);
  const uint8_t byte = hasEdge ? from[edge] : 0;
  if (shift / 4 == 0) copyWords<0>(fromWords, toWords, count, bits);
  if (shift / 4 == 1) copyWords<1>(fromWords, toWords, count, bits);
  if (shift / 4 == 2) copyWords<2>(fromWords, toWords, count, bits);
  if (shift / 4 == 3) copyWords<3>(fromWords, toWords, count, bits);
  if (hasEdge) to[edge] = byte;
}
