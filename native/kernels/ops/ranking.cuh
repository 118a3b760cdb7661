// A team ranks the rows for one query after another. It is a block, or some lanes of a warp, whose teams keep in step.
#pragma once

#include "kernels/ops/ranking.h"

namespace uvec {

struct Threads {
  const u32 size, thread = threadIdx.x & (size - 1);

  __device__ void sync() const { size > 32 ? __syncthreads() : __syncwarp(); }

  __device__ bool any(bool holds) const {
    if (size > 32) return __syncthreads_or(holds);
    __syncwarp();
    return __any_sync(~0u, holds);
  }

  // The largest of the teams in a warp.
  __device__ u32 widest(u32 count) const {
    UVEC_ROLLED
    for (u32 distance = size; distance < 32; distance *= 2) count = max(count, __shfl_xor_sync(~0u, count, distance));
    return count;
  }

  __device__ u32 add(u32& count, u32 more) const { return atomicAdd(&count, more); }

  __device__ void raise(u64& largest, u32 value) const { atomicMax(reinterpret_cast<u32*>(&largest), value); }

  __device__ double sumOfLanes(double value, u32 count) const {
    UVEC_ROLLED
    for (u32 distance = count / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    return value;
  }

  // A bitonic sort in which every exchange has one direction, so that it needs no padding. Barriers surround it.
  __device__ void sort(Candidate* list, u32 length) const {
    sync();
    for (u32 half = 1, longest = widest(length); half < longest; half *= 2) {
      for (u32 distance = half; distance > 0; distance /= 2) {
        for (u32 pair = thread;; pair += size) {
          const u32 low = 2 * pair - (pair & (distance - 1)), high = low ^ (distance == half ? 2 * half - 1 : distance);
          if (low >= length) break;
          if (high >= length) continue;
          const Candidate first = list[low], second = list[high];
          if (second < first) list[low] = second, list[high] = first;
        }
        sync();
      }
    }
  }
};

template <class Element>
__device__ void rank(const RankParams& p) {
  extern __shared__ Candidate shared[];
  __shared__ u32 filled[32];
  const u32 size = p.teamThreads, teams = blockDim.x / size, own = threadIdx.x / size, team = blockIdx.x * teams + own;
  Candidate* list = p.lists.bytes ? elementsOf<Candidate>(p.lists) + u64{team} * p.room : shared + own * p.room;
  // A team that is left over repeats the last task.
  for (u32 first = blockIdx.x * teams; first < tasksOf(p); first += gridDim.x * teams)
    Ranking<Element, Threads>(p, {size}, list, filled[own], lesser(first + own, tasksOf(p) - 1)).run();
}

}  // namespace uvec

// Each type has a file of its own, so that a first use compiles no other.
#define UVEC_RANK_KERNEL(name, T) \
  extern "C" __global__ void __launch_bounds__(512, 2) uvec_rank_##name(const uvec::RankParams p) { uvec::rank<T>(p); }
