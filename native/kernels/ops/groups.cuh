// Loading and storing neighbouring elements in one access. Which thread gets which elements never depends on their
// addresses, so sums of floats come out the same for a view and for its copy.
#pragma once

#include "kernels/ops/arguments.h"

namespace uvec {

constexpr u32 kWarp = 32;
constexpr u32 kWholeWarp = ~0u;

template <class T, u32 count = 16 / sizeof(T)>
struct alignas(count * sizeof(T) < 16 ? count * sizeof(T) : 16) Group {
  static constexpr u32 kSize = count;

  __device__ static bool isAligned(const T* first) { return reinterpret_cast<u64>(first) % alignof(Group) == 0; }

  __device__ void loadAligned(const T* first) { copyWords(this, first); }
  __device__ void storeAligned(T* first) const { copyWords(first, this); }

  // Of a group that may be unaligned, or reach past the `left` elements that there are. The others become `missing`.
  __device__ void load(const T* first, i64 left, T missing = {}) {
#pragma unroll
    for (int index = 0; index < count; ++index) at[index] = index < left ? first[index] : missing;
  }

  __device__ void store(T* first, i64 left) const {
#pragma unroll
    for (int index = 0; index < count; ++index) {
      if (index < left) first[index] = at[index];
    }
  }

  T at[count];

 private:
  __device__ static void copyWords(void* target, const void* source) {
    using Word = typename Choice<sizeof(Group) == 4, u32, typename Choice<sizeof(Group) == 8, uint2, uint4>::Is>::Is;
#pragma unroll
    for (u32 index = 0; index < sizeof(Group) / sizeof(Word); ++index) {
      static_cast<Word*>(target)[index] = static_cast<const Word*>(source)[index];
    }
  }
};

// Numbers the blocks in the order in which they start, which CUDA does not promise for `blockIdx`. A block may wait for
// one with a lower ticket, since that one is running. `counter` begins at 0, and all threads of a block call this once.
__device__ inline u32 takeTicket(u64* counter) {
  __shared__ u32 ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(counter, 1);
  __syncthreads();
  return ticket;
}

}  // namespace uvec
