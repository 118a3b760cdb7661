// A block ranks the rows for one query after another.
#include "kernels/ops/ranking.h"

namespace uvec {

struct Block {
  const u32 thread = threadIdx.x, size = blockDim.x;

  __device__ void sync() const { __syncthreads(); }
  __device__ bool any(bool holds) const { return __syncthreads_or(holds); }
  __device__ u32 add(u32& count, u32 more) const { return atomicAdd(&count, more); }

  __device__ void raise(u64& largest, u32 value) const {
    u32* low = reinterpret_cast<u32*>(&largest);
    if (*static_cast<volatile u32*>(low) < value) atomicMax(low, value);
  }

  __device__ double sumOfLanes(double value, u32 lanes) const {
    for (u32 distance = lanes / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    return value;
  }

  // A bitonic sort in which every exchange has one direction, so that it needs no padding. Barriers surround it.
  __device__ void sort(Candidate* list, u32 length) const {
    sync();
    for (u32 half = 1; half < length; half *= 2) {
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

}  // namespace uvec

extern "C" __global__ void __launch_bounds__(1024) uvec_rank(const uvec::RankParams p) {
  using namespace uvec;
  extern __shared__ Candidate shared[];
  __shared__ u32 filled;
  Candidate* list = p.lists.bytes ? elementsOf<Candidate>(p.lists) + blockIdx.x * p.room : shared;
  for (u64 query = blockIdx.x; query < p.m; query += gridDim.x) Ranking<Block>(p, {}, list, filled, query).run();
}
