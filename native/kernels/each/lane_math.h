// Functions of one lane. Most have no branches, so that a loop over them becomes vector instructions. Every lane is
// computed, whatever it holds, so each is defined for all inputs.
#pragma once

#include "kernels/each/lanes.h"

namespace uvec::each {
namespace {

inline float absolute(float x) { return __builtin_fabsf(x); }
inline double absolute(double x) { return __builtin_fabs(x); }
inline float withSignOf(float sign, float x) { return __builtin_copysignf(x, sign); }
inline double withSignOf(double sign, double x) { return __builtin_copysign(x, sign); }
inline float squareRoot(float x) { return __builtin_sqrtf(x); }
inline double squareRoot(double x) { return __builtin_sqrt(x); }

template <class F>
constexpr int kFractionBits = sizeof(F) == 8 ? 52 : 23;
template <class F>
constexpr int kBias = sizeof(F) == 8 ? 1023 : 127;
template <class F>
constexpr F kInfinity = F(__builtin_inf());
template <class F>
constexpr F kNan = F(__builtin_nan(""));
// Adding this to a small number leaves the nearest whole number in the low bits.
template <class F>
constexpr F kRounder = F(1.5) * F(u64{1} << kFractionBits<F>);

// For polynomials, where one rounding or two will do.
template <class F>
F multiplyAdd(F a, F b, F c) {
#if defined(__FMA__) || defined(__aarch64__)
  return sizeof(F) == 8 ? __builtin_fma(a, b, c) : __builtin_fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

template <class F>
F nearestEven(F x) {
  constexpr F kWhole = F(u64{1} << kFractionBits<F>);
  return absolute(x) < kWhole ? withSignOf(x, absolute(x) + kWhole - kWhole) : x;
}

template <class F>
F roundedDown(F x) {
#if defined(__SSE4_1__) || defined(__aarch64__)
  if constexpr (sizeof(F) == 8)
    return __builtin_floor(x);
  else
    return __builtin_floorf(x);
#else
  const F nearest = nearestEven(x);
  return nearest > x ? nearest - 1 : nearest;
#endif
}

template <class F>
F roundedUp(F x) {
  return -roundedDown(-x);
}

template <class F>
F truncated(F x) {
  return withSignOf(x, roundedDown(absolute(x)));
}

// As in JavaScript: NaN wins, and -0 is below 0. One of two equal numbers may be a zero with a sign.
template <class F>
F least(F a, F b) {
  return bitCast<F>(bitCast<Bits<F>>(a < b ? a : b) | bitCast<Bits<F>>(b < a ? b : a));
}

template <class F>
F greatest(F a, F b) {
  return -least(-a, -b);
}

// A float that the integer cannot hold gives one near its limits.
template <class Integer, class F>
Integer saturated(F x) {
  constexpr F kLimit = F(u64{1} << (8 * sizeof(Integer) - 1));
  constexpr F kMost = sizeof(Integer) < sizeof(F) ? kLimit - 1 : kLimit - kLimit / F(u64{2} << kFractionBits<F>);
  const F atLeast = x > -kLimit ? x : -kLimit;
  return static_cast<Integer>(atLeast < kMost ? atLeast : kMost);
}

// JavaScript's ToInt32. The remainder by 2^32 is exact, and is NaN for an infinity.
template <class F>
i32 wrapped(F x) {
  const F whole = truncated(x), rest = whole - nearestEven(whole * F(0x1p-32)) * F(0x1p32);
  return saturated<i32>(rest != rest ? 0 : rest == F(0x1p31) ? -rest : rest);
}

// ∑ x^k / (kFirst + kStep * k)! for k below kTerms.
template <int kFirst, int kStep, int kTerms, class F>
F series(F x) {
  constexpr double kCoefficient = [] {
    double factorial = 1;
    for (int n = 2; n <= kFirst; ++n) factorial *= n;
    return 1 / factorial;
  }();
  if constexpr (kTerms == 1)
    return F(kCoefficient);
  else
    return multiplyAdd(series<kFirst + kStep, kStep, kTerms - 1>(x), x, F(kCoefficient));
}

// ln 2 in two parts. The product of the first with an exponent is exact.
template <class F>
constexpr F kLn2High = sizeof(F) == 8 ? F(0x1.62e42fefa3p-1) : F(0x1.62ep-1);
template <class F>
constexpr F kLn2Low = sizeof(F) == 8 ? F(0x1.3de6af278ece6p-42) : F(0x1.0bfbe8e7bcd5ep-15);

// 2 to the power of the whole number to which kRounder has been added.
template <class F>
F powerOfTwo(F rounded) {
  return bitCast<F>((bitCast<Bits<F>>(rounded) + kBias<F>) << kFractionBits<F>);
}

// e^x is 2^n * (1 + the result). `n` gets kRounder added.
template <class F>
F reducedExponential(F x, F& n) {
  n = multiplyAdd(x, F(0x1.71547652b82fep0), kRounder<F>);
  const F minus = kRounder<F> - n, r = multiplyAdd(minus, kLn2Low<F>, multiplyAdd(minus, kLn2High<F>, x));
  return multiplyAdd(r * r, series<2, 1, (sizeof(F) == 8 ? 12 : 6)>(r), r);
}

template <class F>
F exponential(F x) {
  constexpr F kLimit = sizeof(F) == 8 ? 750 : 105;
  const F atLeast = x < -kLimit ? -kLimit : x;
  F n;
  const F fraction = 1 + reducedExponential(atLeast > kLimit ? kLimit : atLeast, n);
  // In two steps, since 2^n itself may be too large, or subnormal.
  const F half = multiplyAdd(n - kRounder<F>, F(0.5), kRounder<F>);
  return fraction * powerOfTwo(half) * powerOfTwo(n - half + kRounder<F>);
}

template <class F>
F hyperbolicTangent(F x) {
  const F twice = 2 * absolute(x);
  F n;
  const F rest = reducedExponential(twice > 44 ? 44 : twice, n), scale = powerOfTwo(n);
  const F grown = multiplyAdd(rest, scale, scale - 1);
  return withSignOf(x, grown / (grown + 2));
}

// ∑ 2 z^k / (2 k + 1) from k = kFirst to kLast, over z^kFirst.
template <int kFirst, int kLast, class F>
F inverseTangentSeries(F z) {
  if constexpr (kFirst == kLast)
    return F(2.0 / (2 * kFirst + 1));
  else
    return multiplyAdd(inverseTangentSeries<kFirst + 1, kLast>(z), z, F(2.0 / (2 * kFirst + 1)));
}

// x is 2^e * (1 + f), with 1 + f from √½ to √2, and ln(1 + f) is 2 atanh(s) for s = f / (2 + f).
template <class F>
F logarithm(F x) {
  constexpr int kDigits = kFractionBits<F>;
  constexpr Bits<F> kRootOfHalf = __builtin_bit_cast(Bits<F>, F(0x1.6a09e667f3bcdp-1));
  const bool isSubnormal = x < bitCast<F>(Bits<F>{1} << kDigits);
  const Bits<F> bits = bitCast<Bits<F>>(isSubnormal ? x * F(0x1p60) : x) + (bitCast<Bits<F>>(F(1)) - kRootOfHalf);
  const F biased = bitCast<F>(bitCast<Bits<F>>(kRounder<F>) + (bits >> kDigits)) - kRounder<F>;
  const F e = biased - (isSubnormal ? F(kBias<F> + 60) : F(kBias<F>));
  const F f = bitCast<F>((bits & ((Bits<F>{1} << kDigits) - 1)) + kRootOfHalf) - 1, s = f / (2 + f), z = s * s;
  const F tail =
      multiplyAdd(s, multiplyAdd(z, inverseTangentSeries<1, (sizeof(F) == 8 ? 10 : 4)>(z), -f), e * kLn2Low<F>);
  const F result = multiplyAdd(e, kLn2High<F>, f + tail);
  const F special = x == 0 ? -kInfinity<F> : x < 0 ? kNan<F> : x;
  return ((x > 0) & (x < kInfinity<F>)) ? result : special;
}

constexpr double kLargestReduced = 0x1p19;

// sin(x + kQuarters * π/2), for x up to kLargestReduced. π/2 is in four parts, of which three have 33 bits.
template <int kQuarters, class F>
F sine(F given) {
  const double x = given, rounded = multiplyAdd(x, 0x1.45f306dc9c883p-1, kRounder<double>),
               minus = kRounder<double> - rounded;
  double r = multiplyAdd(minus, 0x1.0b4611a6p-34, multiplyAdd(minus, 0x1.921fb544p0, x));
  r = multiplyAdd(minus, 0x1.b839a252049c1p-104, multiplyAdd(minus, 0x1.3198a2ep-69, r));
  constexpr int kTerms = sizeof(F) == 8 ? 8 : 5;
  const double z = -r * r, odd = multiplyAdd(r * z, series<3, 2, kTerms>(z), r),
               even = multiplyAdd(z, series<2, 2, kTerms>(z), 1.0);
  const u64 quadrant = bitCast<u64>(rounded) + kQuarters, isEven = -(quadrant & 1);
  const u64 bits = ((bitCast<u64>(even) & isEven) | (bitCast<u64>(odd) & ~isEven)) ^ (quadrant >> 1 << 63);
  return kQuarters == 0 && given == 0 ? given : F(bitCast<double>(bits));
}

// C gives 1 for some of these, and JavaScript NaN.
inline double power(double base, double exponent) {
  const bool isNan = exponent != exponent || (absolute(base) == 1 && absolute(exponent) == kInfinity<double>);
  return isNan ? kNan<double> : __builtin_pow(base, exponent);
}

// Windows's C library is not exact for every power of two.
inline double binaryLogarithm(double x) {
  const bool isPower = x > 0 && (bitCast<u64>(x < 1 ? x * 0x1p54 : x) << 12) == 0;
  return isPower ? __builtin_round(__builtin_log2(x)) : __builtin_log2(x);
}

// The C library may miss an exact root, which has at most 18 binary digits. The test divides, since a cube could be
// subnormal.
inline double cubeRoot(double x) {
  const double estimate = __builtin_cbrt(x), root = bitCast<double>((bitCast<u64>(estimate) + (1 << 26)) >> 27 << 27);
  if (x / root == root * root) return root;
  const bool isOrdinary = absolute(estimate) > 0 && absolute(estimate) < kInfinity<double>;
  return isOrdinary ? estimate + (x / (estimate * estimate) - estimate) / 3 : estimate;
}

// In a single's place, the exponent of a float16 is short of the difference of the two biases.
inline float fromFloat16(u32 bits) {
  const u32 magnitude = bits & 0x7fff,
            normal = ((magnitude << 13) + (112 << 23)) | (magnitude >= 0x7c00 ? 0xff << 23 : 0);
  const u32 wide = magnitude < 0x400 ? bitCast<u32>(float(i32(magnitude)) * 0x1p-24f) : normal;
  return bitCast<float>(wide | (bits & 0x8000) << 16);
}

// To the nearest 16-bit float with so many bits of fraction. Adding a number whose last digit is worth one step of the
// result makes the hardware round to such steps.
template <int kFraction, class F>
u32 toSmallFloat(F value) {
  using B = Bits<F>;
  constexpr int kDigits = kFractionBits<F>, kSmallBias = (1 << (14 - kFraction)) - 1;
  constexpr B kLeast = kBias<F> + 1 - kSmallBias, kMost = kBias<F> + 1 + kSmallBias,
              kInfinite = 0x8000 - (1 << kFraction);
  const B sign = bitCast<B>(value) >> (8 * sizeof(F) - 1) << 15, bits = bitCast<B>(absolute(value));
  B rounded;
  if constexpr (kBias<F> == kSmallBias) {
    rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  } else {
    const B atLeast = bits >> kDigits < kLeast ? kLeast : bits >> kDigits, exponent = atLeast > kMost ? kMost : atLeast;
    const B rounder = (exponent + kDigits - kFraction) << kDigits;
    rounded = ((exponent - kLeast) << kFraction) + (bitCast<B>(absolute(value) + bitCast<F>(rounder)) - rounder);
  }
  return value != value ? kInfinite | 1 << (kFraction - 1) : (rounded < kInfinite ? rounded : kInfinite) | sign;
}

}  // namespace
}  // namespace uvec::each
