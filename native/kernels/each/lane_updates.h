// Updates of elements in place. Their operands, and the checks of their addresses, are those of lane_memory.h.
#pragma once

#include "kernels/each/lane_memory.h"

namespace uvec::each {
namespace {

enum Update : int32_t { kAdd, kSub, kMul, kMin, kMax, kAnd, kOr, kXor, kExchange, kCompareExchange };
constexpr const char* kUpdateNames[] = {"add", "sub", "mul", "min",      "max",
                                        "and", "or",  "xor", "exchange", "compareExchange"};

template <class U>
  requires(!kIsFloat<U>)
U updated(int32_t update, U old, U operand, U second) {
  switch (update) {
    case kAdd:
      return old + operand;
    case kAnd:
      return old & operand;
    case kOr:
      return old | operand;
    case kXor:
      return old ^ operand;
    case kExchange:
      return operand;
    default:
      return old == operand ? second : old;
  }
}

template <class F>
  requires kIsFloat<F>
F updated(int32_t update, F old, F operand, F) {
  switch (update) {
    case kAdd:
      return old + operand;
    case kSub:
      return old - operand;
    case kMul:
      return old * operand;
    case kMin:
      return least(old, operand);
    default:
      return greatest(old, operand);
  }
}

// The lanes take turns. It needs no atomic instruction, since calls that may meet in an element all run on one thread.
template <class E, class R, class Index>
UVEC_INSTRUCTION(update) {
  const int32_t* place = at->operands + 2;
  const Elements<E> elements(frame, at->operands[1]);
  const R *operands = registerAt<R>(frame, place[4]), *seconds = registerAt<R>(frame, place[5]);
  Indices<Index> indices;
  indices.template find<false>(frame, place);
  alignas(64) Bits<R> before[kIsFloat<R> ? 1 : kLanes] = {};
  const Mask mask = frame.active & shared<Mask>(frame, place[2]) & indices.below(elements.length);
  const auto apply = [&](int32_t which) {
    forLanesOf(mask, [&](size_t lane) {
      const E old = elements[indices.values[lane]];
      const R result = updated(which, R(old), operands[lane], seconds[lane]);
      if constexpr (kIsFloat<R> && !kIsFloat<E>)
        elements.set(indices.values[lane], E(wrapped(result)));
      else
        elements.set(indices.values[lane], E(result));
      if constexpr (!kIsFloat<R>) before[lane] = old;
    });
  };
  at->detail == kAdd ? apply(kAdd) : apply(at->detail);
  __builtin_memcpy(registerAt<char>(frame, at->operands[0]), before, sizeof before);
  return at + 1;
}

// The operand is of type R.
template <class E, class R>
void addUpdates(Catalogue& all, const char* type) {
  for (int32_t which = kAdd; which <= kCompareExchange; ++which) {
    if (kIsFloat<R> ? which > kMax : which >= kSub && which <= kMax) continue;
    all.add(all, kUpdateNames[which], type, sizeof(R) == 8 ? "dMwssidd" : "wMwssiww", update<E, R, u32>, which);
    all.add(all, kUpdateNames[which], type, sizeof(R) == 8 ? "dMdssidd" : "wMdssiww", update<E, R, u64>, which);
  }
}

template <class E>
void addIntegerUpdates(Catalogue& all, const char* type) {
  addUpdates<E, u32>(all, type);
  addUpdates<E, double>(all, type);
}

void addAllUpdates(Catalogue& all) {
  addIntegerUpdates<int8_t>(all, "in.s8");
  addIntegerUpdates<uint8_t>(all, "in.u8");
  addIntegerUpdates<int16_t>(all, "in.s16");
  addIntegerUpdates<uint16_t>(all, "in.u16");
  addIntegerUpdates<i32>(all, "in.s32");
  addUpdates<u32, double>(all, "in.u32");
  addUpdates<u64, u64>(all, "in.s64");
  addUpdates<float, float>(all, "in.f32");
  addUpdates<float, double>(all, "in.f32");
  addUpdates<double, double>(all, "in.f64");
  // Floats are compared by their bits.
  all.add(all, "compareExchange", "in.f32", "wMwssiww", update<u32, u32, u32>, kCompareExchange);
  all.add(all, "compareExchange", "in.f32", "wMdssiww", update<u32, u32, u64>, kCompareExchange);
  all.add(all, "compareExchange", "in.f64", "dMwssidd", update<u64, u64, u32>, kCompareExchange);
  all.add(all, "compareExchange", "in.f64", "dMdssidd", update<u64, u64, u64>, kCompareExchange);
}

}  // namespace
}  // namespace uvec::each
