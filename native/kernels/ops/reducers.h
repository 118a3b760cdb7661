// The two kinds of reduction, for a GPU and the host. Each has a State, adds elements to one in rising order of their
// indices, and joins two in any order.
#pragma once

#include "kernels/ops/arguments.h"
#include "kernels/ops/numbers.h"

namespace uvec {

template <class T>
struct Adding {
  using Element = T;
  using State = Sum<T>;

  UVEC_SHARED explicit Adding(const ReduceParams&) {}

  // `first` is the index of the first element that will be added.
  UVEC_SHARED State start(u32 /*first*/) const { return 0; }
  UVEC_SHARED void add(State& state, T element, u32 /*index*/) const { state += toSum(element); }
  UVEC_SHARED static Partial toPartial(State state, u64 /*origin*/) { return {bitCast<u64>(state), 0}; }
  UVEC_SHARED static Partial nothing() { return {0, 0}; }
  UVEC_SHARED static Partial join(Partial a, Partial b) {
    return toPartial(bitCast<State>(a.value) + bitCast<State>(b.value), 0);
  }
  UVEC_SHARED static void finish(const ReduceParams& p, u64 row, Partial total) {
    if constexpr (kIsFloat<T>) total.value = bitCast<u64>(fromDouble<double>(bitCast<double>(total.value)));
    elementsOf<u64>(p.values)[row] = total.value;
  }
};

// Finds the first of the largest or of the smallest elements.
template <class Bits>
struct Finding {
  using Element = Bits;
  struct State {
    typename KeyOrder<Bits>::Key key;
    u32 index;  // within the part
  };

  UVEC_SHARED explicit Finding(const ReduceParams& p) : order(p.type, p.isMinimum, true) {}

  UVEC_SHARED State start(u32 first) const { return {0, first}; }
  UVEC_SHARED void add(State& state, Bits element, u32 index) const {
    if (const auto key = order(element); key > state.key) state = {key, index};
  }
  UVEC_SHARED static Partial toPartial(State state, u64 origin) { return {state.key, origin + state.index}; }
  UVEC_SHARED static Partial nothing() { return {0, ~u64{0}}; }
  UVEC_SHARED static Partial join(Partial a, Partial b) {
    return b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a;
  }
  UVEC_SHARED static void finish(const ReduceParams& p, u64 row, Partial best) {
    if (p.values.bytes > 0)
      elementsOf<Bits>(p.values)[row] = elementsOf<const Bits>(p.source)[row * p.length + best.index];
    if (p.indices.bytes > 0) storeIndex(p.indices, p.indexBytes, row, best.index);
  }

  KeyOrder<Bits> order;
};

}  // namespace uvec
