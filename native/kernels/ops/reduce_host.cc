// The host implementations of the kernels in sum.cu and find.cu.
#include <numeric>

#include "kernels/ops/host.h"
#include "kernels/ops/reducers.h"

namespace uvec {
namespace {

// Several states take turns, so that no addition waits for the one before.
template <class T>
Partial reducePart(const Adding<T>& reducer, const T* source, u32 count, u64 origin) {
  typename Adding<T>::State states[4] = {};
  u32 at = 0;
  for (; at + 4 <= count; at += 4) {
    for (u32 turn = 0; turn < 4; ++turn) reducer.add(states[turn], source[at + turn], 0);
  }
  for (; at < count; ++at) reducer.add(states[0], source[at], 0);
  return reducer.toPartial((states[0] + states[1]) + (states[2] + states[3]), origin);
}

// Most runs hold nothing better, which a loop without indices finds out with vector instructions.
template <class Bits>
Partial reducePart(const Finding<Bits>& reducer, const Bits* source, u32 count, u64 origin) {
  constexpr u32 kRun = 256;
  auto state = reducer.start(0);
  for (u32 begin = 0; begin < count; begin += kRun) {
    const u32 length = std::min(kRun, count - begin);
    if (largestKey(reducer.order, source + begin, length) <= state.key) continue;
    for (u32 at = begin; at < begin + length; ++at) reducer.add(state, source[at], at);
  }
  return reducer.toPartial(state, origin);
}

template <class Reducer>
void hostReduce(const ReduceParams& p) {
  const Reducer reducer(p);
  Partial* partials = elementsOf<Partial>(p.partials);
  if (p.isSecond) {
    return forEachItem(p.rows, p.parts, [&](u64 row) {
      const Partial* own = partials + row * p.parts;
      Reducer::finish(p, row, std::accumulate(own, own + p.parts, Reducer::nothing(), Reducer::join));
    });
  }
  forEachItem(p.rows * p.parts, p.partLength, [&](u64 team) {
    const u64 row = team / p.parts, origin = team % p.parts * p.partLength;
    const auto* source = elementsOf<const typename Reducer::Element>(p.source) + row * p.length + origin;
    const Partial result = reducePart(reducer, source, lesser(p.partLength, p.length - origin), origin);
    if (p.parts > 1) {
      partials[team] = result;
    } else {
      Reducer::finish(p, row, result);
    }
  });
}

#define UVEC_ADD_SUM(name, T) HostKernel::add<ReduceParams, hostReduce<Adding<T>>>("uvec_sum_" #name) &&
#define UVEC_ADD_FIND(width, Bits) HostKernel::add<ReduceParams, hostReduce<Finding<Bits>>>("uvec_find_" #width) &&
const bool kReduceRegistered = UVEC_TYPES(UVEC_ADD_SUM) UVEC_WIDTHS(UVEC_ADD_FIND) true;

}  // namespace
}  // namespace uvec
