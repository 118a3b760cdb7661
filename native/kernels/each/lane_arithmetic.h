// The instructions that compute, and touch no memory. src/compiler/ir/ir.ts says what each means.
#pragma once

#include "kernels/each/lane_math.h"

namespace uvec::each {
namespace {

template <class R, class... Inputs>
struct Types {};

// kForm has a bit for each input that varies. A comparison has the result `bool`, which becomes a mask.
template <class Function, unsigned kForm, class R, class A, class B, class C, size_t kCount>
UVEC_INSTRUCTION(compute) {
  const int32_t* operands = at->operands;
  const Operand<A, (kForm & 1) != 0> a(frame, operands[1]);
  const Operand<B, (kForm & 2) != 0> b(frame, operands[kCount > 1 ? 2 : 1]);
  const Operand<C, (kForm & 4) != 0> c(frame, operands[kCount > 2 ? 3 : 1]);
  const auto of = [&](size_t lane) -> R {
    if constexpr (kCount == 1)
      return Function()(a[lane]);
    else if constexpr (kCount == 2)
      return Function()(a[lane], b[lane]);
    else
      return Function()(a[lane], b[lane], c[lane]);
  };
  if constexpr (sizeof(R) == 1) {
    setShared<Mask>(frame, operands[0], kForm != 0 ? lanesWhere<A>(of) : -Mask{of(0)});
  } else if constexpr (kForm == 0) {
    setShared(frame, operands[0], of(0));
  } else {
    R* result = registerAt<R>(frame, operands[0]);
    UVEC_EACH_LANE(lane) result[lane] = of(lane);
  }
  return at + 1;
}

// Adds an instruction on kCount numbers of type A, with each of them shared or not, up to the form kLast.
template <class R, class A, size_t kCount, unsigned kLast = (1 << kCount) - 1, class Function>
void addForms(Catalogue& all, const char* name, const char* type, Function function) {
  char letters[kCount + 2] = {letterOf<R>(kLast != 0 && sizeof(R) > 1)};
  for (size_t input = 0; input < kCount; ++input) letters[1 + input] = letterOf<A>(kLast >> input & 1);
  all.add(all, name, type, letters, compute<Function, kLast, R, A, A, A, kCount>, 0);
  if constexpr (kLast > 0) addForms<R, A, kCount, kLast - 1>(all, name, type, function);
}

// A shared divisor becomes a product. The half keeps the quotient farther from a whole number than rounding moves it.
UVEC_INSTRUCTION(divideByShared) {
  const u32 divisor = shared<u32>(frame, at->operands[2]);
  const u32* dividends = registerAt<u32>(frame, at->operands[1]);
  u32* result = registerAt<u32>(frame, at->operands[0]);
  if (divisor <= 1) {
    UVEC_EACH_LANE(lane) result[lane] = dividends[lane];
  } else {
    const double inverse = 1.0 / divisor;
    UVEC_EACH_LANE(lane) result[lane] = i32((double(i32(dividends[lane] ^ 0x80000000)) + (0x1p31 + 0.5)) * inverse);
  }
  return at + 1;
}

template <class T>
UVEC_INSTRUCTION(ramp) {
  const T first = shared<T>(frame, at->operands[1]), stride = shared<T>(frame, at->operands[2]);
  T* result = registerAt<T>(frame, at->operands[0]);
  if (stride == 1) {
    UVEC_EACH_LANE(lane) result[lane] = first + T(lane);
  } else {
    UVEC_EACH_LANE(lane) result[lane] = first + T(lane) * stride;
  }
  return at + 1;
}

// The usual test of a bound: both ends of a ramp show that all of it is on one side.
template <class T, bool kIsBelow, bool kOrAt = false>
UVEC_INSTRUCTION(compareRamp) {
  const T first = shared<T>(frame, at->operands[1]), stride = shared<T>(frame, at->operands[2]);
  const T limit = shared<T>(frame, at->operands[3]);
  const auto holds = [&](T value) { return (kIsBelow ? value < limit : limit < value) || (kOrAt && value == limit); };
  T last;
  const bool wraps = __builtin_mul_overflow(stride, kLanes - 1, &last) || __builtin_add_overflow(last, first, &last);
  const auto inLane = [&](size_t lane) { return holds(T(Bits<T>(first) + Bits<T>(lane) * Bits<T>(stride))); };
  setShared(frame, at->operands[0],
            !wraps && holds(first) == holds(last) ? -Mask{holds(first)} : lanesWhere<T>(inLane));
  return at + 1;
}

// For a function of the C library, which takes one number at a time, and so is called for the active lanes only.
template <class Function, class F, bool kVaries>
UVEC_INSTRUCTION(callLibrary) {
  const Operand<F, kVaries> a(frame, at->operands[1]), b(frame, at->operands[at->detail]);
  F* result = registerAt<F>(frame, at->operands[0]);
  leaveVectorCode();
  for (Mask left = kVaries ? frame.active & kAllLanes : 1; left != 0; left &= left - 1) {
    const int lane = __builtin_ctzll(left);
    result[lane] = F(Function()(a[lane], b[lane]));
  }
  return at + 1;
}

template <class F, class Function>
void addLibraryFunction(Catalogue& all, const char* name, const char* type, int32_t inputs, Function) {
  const char each = letterOf<F>(true), letters[] = {each, each, inputs == 2 ? each : '\0', '\0'};
  all.add(all, name, type, letters, callLibrary<Function, F, true>, inputs);
  all.add(all, name, type, inputs == 2 ? "sss" : "ss", callLibrary<Function, F, false>, inputs);
}

template <int kQuarters, class F, bool kVaries>
UVEC_INSTRUCTION(sineOf) {
  constexpr size_t kCount = kVaries ? kLanes : 1;
  F given[kCount];
  __builtin_memcpy(given, registerAt<F>(frame, at->operands[1]), sizeof given);
  F* result = registerAt<F>(frame, at->operands[0]);
  for (size_t lane = 0; lane < kCount; ++lane) result[lane] = sine<kQuarters>(given[lane]);
  const auto isLarge = [&](size_t lane) { return absolute(given[lane]) > F(kLargestReduced); };
  Mask large = isLarge(0);
  if constexpr (kVaries) large = lanesWhere<F>(isLarge) & frame.active;
  if (large != 0) leaveVectorCode();
  for (; large != 0; large &= large - 1) {
    const int lane = __builtin_ctzll(large);
    result[lane] = F(kQuarters == 0 ? __builtin_sin(given[lane]) : __builtin_cos(given[lane]));
  }
  return at + 1;
}

template <class F>
void addFunctions(Catalogue& all, const char* type) {
  addForms<F, F, 1>(all, "exp", type, [](F x) { return exponential(x); });
  addForms<F, F, 1>(all, "log", type, [](F x) { return logarithm(x); });
  addForms<F, F, 1>(all, "tanh", type, [](F x) { return hyperbolicTangent(x); });
  addForms<u32, F, 1>(all, "toFloat16", type, [](F x) { return toSmallFloat<10>(x); });
  addForms<u32, F, 1>(all, "toBfloat16", type, [](F x) { return toSmallFloat<7>(x); });
  const char* letters = sizeof(F) == 8 ? "dd" : "ww";
  all.add(all, "sin", type, letters, sineOf<0, F, true>, 0);
  all.add(all, "cos", type, letters, sineOf<1, F, true>, 0);
  all.add(all, "sin", type, "ss", sineOf<0, F, false>, 0);
  all.add(all, "cos", type, "ss", sineOf<1, F, false>, 0);
#define UVEC_ONE(name) addLibraryFunction<F>(all, #name, type, 1, [](double x, double) { return __builtin_##name(x); });
#define UVEC_TWO(name) \
  addLibraryFunction<F>(all, #name, type, 2, [](double x, double y) { return __builtin_##name(x, y); });
  UVEC_ONE(acos)
  UVEC_ONE(acosh)
  UVEC_ONE(asin)
  UVEC_ONE(asinh)
  UVEC_ONE(atan)
  UVEC_ONE(atanh) UVEC_ONE(cosh) UVEC_ONE(expm1) UVEC_ONE(log10) UVEC_ONE(log1p) UVEC_ONE(sinh) UVEC_ONE(tan)
      UVEC_TWO(atan2) UVEC_TWO(fmod) UVEC_TWO(hypot)
#undef UVEC_ONE
#undef UVEC_TWO
          addLibraryFunction<F>(all, "cbrt", type, 1, [](double x, double) { return cubeRoot(x); });
  addLibraryFunction<F>(all, "log2", type, 1, [](double x, double) { return binaryLogarithm(x); });
  addLibraryFunction<F>(all, "pow", type, 2, [](double x, double y) { return power(x, y); });
}

template <class T>
void addComparisons(Catalogue& all, const char* less, const char* atMost, const char* type) {
  addForms<bool, T, 2>(all, less, type, [](T a, T b) { return a < b; });
  addForms<bool, T, 2>(all, atMost, type, [](T a, T b) { return a <= b; });
}

// T is a float, or an unsigned integer, which wraps.
template <class T>
void addRing(Catalogue& all, const char* type) {
  addForms<T, T, 2>(all, "add", type, [](T a, T b) { return a + b; });
  addForms<T, T, 2>(all, "sub", type, [](T a, T b) { return a - b; });
  addForms<T, T, 2>(all, "mul", type, [](T a, T b) { return a * b; });
  addForms<T, T, 1>(all, "neg", type, [](T a) { return -a; });
  addForms<bool, T, 2>(all, "eq", type, [](T a, T b) { return a == b; });
}

template <class F>
void addFloats(Catalogue& all, const char* type) {
  addRing<F>(all, type);
  addComparisons<F>(all, "lt", "le", type);
  addForms<F, F, 2>(all, "div", type, [](F a, F b) { return a / b; });
  addForms<F, F, 2>(all, "min", type, [](F a, F b) { return least(a, b); });
  addForms<F, F, 2>(all, "max", type, [](F a, F b) { return greatest(a, b); });
  addForms<F, F, 2>(all, "copysign", type, [](F a, F b) { return withSignOf(a, b); });
  addForms<F, F, 3>(all, "addProduct", type, [](F a, F b, F c) { return a * b + c; });
  addForms<F, F, 1>(all, "abs", type, [](F a) { return absolute(a); });
  addForms<F, F, 1>(all, "sqrt", type, [](F a) { return squareRoot(a); });
  addForms<F, F, 1>(all, "floor", type, [](F a) { return roundedDown(a); });
  addForms<F, F, 1>(all, "ceil", type, [](F a) { return roundedUp(a); });
  addForms<F, F, 1>(all, "trunc", type, [](F a) { return truncated(a); });
  addForms<F, F, 1>(all, "rint", type, [](F a) { return nearestEven(a); });
  addForms<i32, F, 1>(all, "wrap", type, [](F a) { return wrapped(a); });
  addFunctions<F>(all, type);
}

// From four products of halves, which vector instructions have.
inline u64 highProduct(u64 a, u64 b) {
  const u64 aLow = u32(a), aHigh = a >> 32, bLow = u32(b), bHigh = b >> 32;
  const u64 first = aHigh * bLow + (aLow * bLow >> 32), second = aLow * bHigh + u32(first);
  return aHigh * bHigh + (first >> 32) + (second >> 32);
}

template <class S>
void addIntegers(Catalogue& all, const char* type) {
  using U = Bits<S>;
  addRing<U>(all, type);
  addComparisons<S>(all, "lt", "le", type);
  addComparisons<U>(all, "ult", "ule", type);
  addForms<S, S, 2>(all, "min", type, [](S a, S b) { return a < b ? a : b; });
  addForms<S, S, 2>(all, "max", type, [](S a, S b) { return a < b ? b : a; });
  addForms<U, S, 1>(all, "abs", type, [](S a) { return a < 0 ? -U(a) : U(a); });
  addForms<U, U, 2>(all, "udiv", type, [](U a, U b) { return a / (b == 0 ? 1 : b); });
  addForms<U, U, 2>(all, "umin", type, [](U a, U b) { return a < b ? a : b; });
  addForms<U, U, 2>(all, "umax", type, [](U a, U b) { return a < b ? b : a; });
  addForms<U, U, 2>(all, "and", type, [](U a, U b) { return a & b; });
  addForms<U, U, 2>(all, "or", type, [](U a, U b) { return a | b; });
  addForms<U, U, 2>(all, "xor", type, [](U a, U b) { return a ^ b; });
  addForms<U, U, 2>(all, "shl", type, [](U a, U b) { return a << (b & (8 * sizeof(U) - 1)); });
  addForms<U, U, 2>(all, "ushr", type, [](U a, U b) { return a >> (b & (8 * sizeof(U) - 1)); });
  addForms<S, S, 2>(all, "shr", type, [](S a, S b) { return a >> (b & (8 * sizeof(U) - 1)); });
  all.add(all, "ramp", type, sizeof(S) == 8 ? "dss" : "wss", ramp<U>, 0);
  all.add(all, "rampBelow", type, "ssss", compareRamp<S, true>, 0);
  all.add(all, "rampAbove", type, "ssss", compareRamp<S, false>, 0);
  all.add(all, "rampBelowOrAt", type, "ssss", compareRamp<S, true, true>, 0);
  all.add(all, "rampAboveOrAt", type, "ssss", compareRamp<S, false, true>, 0);
  all.add(all, "rampBelowUnsigned", type, "ssss", compareRamp<U, true>, 0);
}

template <class To, class From>
void addConversion(Catalogue& all, const char* name, const char* types) {
  addForms<To, From, 1>(all, name, types, [](From a) {
    if constexpr (kIsFloat<From> && !kIsFloat<To>)
      return saturated<To>(a);
    else
      return static_cast<To>(a);
  });
}

void addArithmetic(Catalogue& all) {
  addFloats<float>(all, "f32");
  addFloats<double>(all, "f64");
  addIntegers<i32>(all, "i32");
  addIntegers<i64>(all, "i64");
  all.add(all, "udiv", "i32", "wws", divideByShared, 0);
  addForms<float, float, 3>(all, "fma", "f32", [](float a, float b, float c) { return __builtin_fmaf(a, b, c); });
  addForms<float, float, 1>(all, "rsqrt", "f32", [](float a) { return 1 / squareRoot(a); });
  addForms<float, u32, 1>(all, "half", "i32", [](u32 a) { return fromFloat16(a); });

  addForms<u32, u32, 1>(all, "clz", "i32", [](u32 a) { return a == 0 ? 32 : __builtin_clz(a); });
  addForms<u64, u64, 1>(all, "clz", "i64", [](u64 a) { return a == 0 ? 64 : __builtin_clzll(a); });
  addForms<u32, u32, 2>(all, "mulhi", "i32", [](u32 a, u32 b) { return u64{a} * b >> 32; });
  addForms<u64, u64, 2>(all, "mulhi", "i64", [](u64 a, u64 b) { return highProduct(a, b); });
  addForms<Mask, Mask, 2, 0>(all, "and", "bool", [](Mask a, Mask b) { return a & b; });
  addForms<Mask, Mask, 2, 0>(all, "or", "bool", [](Mask a, Mask b) { return a | b; });
  addForms<Mask, Mask, 2, 0>(all, "xor", "bool", [](Mask a, Mask b) { return a ^ b; });
  addForms<Mask, Mask, 1, 0>(all, "not", "bool", [](Mask a) { return ~a; });

  addConversion<i64, i32>(all, "convert", "i32.i64");
  addConversion<float, i32>(all, "convert", "i32.f32");
  addConversion<double, i32>(all, "convert", "i32.f64");
  addConversion<u64, u32>(all, "uconvert", "i32.i64");
  addConversion<float, u32>(all, "uconvert", "i32.f32");
  addConversion<double, u32>(all, "uconvert", "i32.f64");
  addConversion<i32, i64>(all, "convert", "i64.i32");
  addConversion<float, i64>(all, "convert", "i64.f32");
  addConversion<double, i64>(all, "convert", "i64.f64");
  addConversion<float, u64>(all, "uconvert", "i64.f32");
  addConversion<double, u64>(all, "uconvert", "i64.f64");
  addConversion<i32, float>(all, "convert", "f32.i32");
  addConversion<i64, float>(all, "convert", "f32.i64");
  addConversion<double, float>(all, "convert", "f32.f64");
  addConversion<i32, double>(all, "convert", "f64.i32");
  addConversion<i64, double>(all, "convert", "f64.i64");
  addConversion<float, double>(all, "convert", "f64.f32");
}

}  // namespace
}  // namespace uvec::each
