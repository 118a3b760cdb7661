// The kernel of a reduction. See ReduceParams.
#pragma once

#include "kernels/ops/groups.cuh"
#include "kernels/ops/reducers.h"

namespace uvec {

// This thread's share of `count` elements.
template <class Reducer, class T>
__device__ typename Reducer::State reduceShare(const Reducer& reducer, const T* source, u32 count, u32 lane,
                                               u32 lanes) {
  constexpr u32 kSize = Group<T>::kSize, kInFlight = kSize > 4 ? 2 : 4;
  const u32 stride = lanes * kSize;
  u32 at = lane * kSize;
  auto state = reducer.start(at);
  if (Group<T>::isAligned(source)) {
#pragma unroll 1
    for (; at + (kInFlight - 1) * stride + kSize <= count; at += kInFlight * stride) {
      Group<T> groups[kInFlight];
#pragma unroll
      for (u32 g = 0; g < kInFlight; ++g) groups[g].loadOnce(source + at + g * stride);
#pragma unroll
      for (u32 i = 0; i < kInFlight * kSize; ++i)
        reducer.add(state, groups[i / kSize].at[i % kSize], at + i / kSize * stride + i % kSize);
    }
  }
#pragma unroll 1
  for (; at < count; at += stride) {
    Group<T> group;
    group.load(source + at, count - at);
#pragma unroll
    for (u32 i = 0; i < kSize; ++i) {
      if (at + i < count) reducer.add(state, group.at[i], at + i);
    }
  }
  return state;
}

template <class Reducer>
__device__ Partial joinLanes(Partial own, u32 lanes) {
#pragma unroll 1
  for (u32 apart = lanes / 2; apart > 0; apart /= 2) {
    own = Reducer::join(own,
                        {__shfl_xor_sync(kWholeWarp, own.value, apart), __shfl_xor_sync(kWholeWarp, own.index, apart)});
  }
  return own;
}

// The team's first thread gets the result.
template <class Reducer>
__device__ Partial joinTeam(Partial own, u32 lanes) {
  __shared__ Partial ofWarps[kBlockThreads / kWarp];
  own = joinLanes<Reducer>(own, lesser(lanes, kWarp));
  if (lanes <= kWarp) return own;
  __syncthreads();
  if (threadIdx.x % kWarp == 0) ofWarps[threadIdx.x / kWarp] = own;
  __syncthreads();
  return joinLanes<Reducer>(ofWarps[threadIdx.x % (kBlockThreads / kWarp)], kBlockThreads / kWarp);
}

template <class Reducer>
__device__ void reduce(const ReduceParams& p) {
  const Reducer reducer(p);
  const u32 lanes = p.lanes, lane = threadIdx.x & (lanes - 1), shift = __ffs(lanes) - 1;
  const u64 parts = p.isSecond ? 1 : p.parts, teams = p.rows * parts;
  Partial* partials = elementsOf<Partial>(p.partials);
  // Threads without a part stay in the loop, for the shuffles.
  for (u64 thread = gridIndex(); (thread - threadIdx.x) >> shift < teams; thread += gridSize()) {
    const u64 team = thread >> shift, row = parts == 1 ? team : quotient(team, parts);
    Partial own = Reducer::nothing();
    if (team < teams && p.isSecond) {
#pragma unroll 4
      for (u32 part = lane; part < u32(p.parts); part += lanes)
        own = Reducer::join(own, partials[row * p.parts + part]);
    } else if (team < teams) {
      const u64 origin = (team - row * parts) * p.partLength;
      const auto* source = elementsOf<const typename Reducer::Element>(p.source) + row * p.length + origin;
      own = Reducer::toPartial(reduceShare(reducer, source, lesser(p.partLength, p.length - origin), lane, lanes),
                               origin);
    }
    own = joinTeam<Reducer>(own, lanes);
    if (team >= teams || lane != 0) continue;
    if (parts > 1) {
      partials[team] = own;
    } else {
      Reducer::finish(p, row, own);
    }
  }
}

}  // namespace uvec
