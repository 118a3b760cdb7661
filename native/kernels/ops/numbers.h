// Converting the scalar types to and from their sums, with the same bits on a GPU and on the host.
#pragma once

#include "kernels/ops/elements.h"

namespace uvec {

template <class T>
UVEC_SHARED double toDouble(T value) {
  return value;
}

UVEC_SHARED double toDouble(Bfloat16 value) { return bitCast<float>(u32{value.bits} << 16); }

UVEC_SHARED double toDouble(Float16 value) {
#ifdef __CUDACC__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
#else
  // In a double's place, the exponent is short of the difference of the two biases.
  const u64 magnitude = value.bits & 0x7fff, special = magnitude >= 0x7c00 ? u64{0x7ff} << 52 : 0;
  const double wide =
      magnitude < 0x400 ? magnitude * 0x1p-24 : bitCast<double>(((magnitude << 42) + (u64{1008} << 52)) | special);
  return bitCast<double>(bitCast<u64>(wide) | u64{value.bits} >> 15 << 63);
#endif
}

// To the nearest 16-bit float with so many bits of fraction, ties to even. Not for NaN.
template <int kFraction>
UVEC_SHARED u16 roundToSmallFloat(double value) {
  constexpr u64 kLeast = 1025 - (1 << (14 - kFraction)), kInfinity = 0x8000 - (1 << kFraction);
  const u64 bits = bitCast<u64>(value), magnitude = bits << 1 >> 1;
  const u64 exponent = lesser(magnitude >> 52 < kLeast ? kLeast : magnitude >> 52, 1200);
  // Adding a number whose last digit is worth one step of the result makes the hardware round to such steps.
  const u64 rounder = (exponent + 52 - kFraction) << 52;
  const u64 steps = bitCast<u64>(bitCast<double>(magnitude) + bitCast<double>(rounder)) - rounder;
  return lesser(((exponent - kLeast) << kFraction) + steps, kInfinity) | bits >> 63 << 15;
}

// It rounds to the nearest, and NaN becomes the plain quiet one.
template <class T>
UVEC_SHARED T fromDouble(double value);

template <>
UVEC_SHARED double fromDouble(double value) {
  return value == value ? value : bitCast<double>(u64{0x7ff8} << 48);
}

template <>
UVEC_SHARED float fromDouble(double value) {
  return value == value ? float(value) : bitCast<float>(0x7fc00000u);
}

template <>
UVEC_SHARED Bfloat16 fromDouble(double value) {
  return {value == value ? roundToSmallFloat<7>(value) : u16{0x7fc0}};
}

template <>
UVEC_SHARED Float16 fromDouble(double value) {
#ifdef __CUDACC__
  u16 bits;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
#else
  const u16 bits = roundToSmallFloat<10>(value);
#endif
  return {value == value ? bits : u16{0x7e00}};
}

// What elements are added up in. Integers wrap.
template <class T>
using Sum = typename Choice<kIsFloat<T>, double, u64>::Is;

template <class T>
UVEC_SHARED Sum<T> toSum(T value) {
  if constexpr (kIsFloat<T>) {
    return toDouble(value);
  } else {
    return value;
  }
}

template <class T, class Total>
UVEC_SHARED T fromSum(Total total) {
  if constexpr (kIsFloat<T>) {
    return fromDouble<T>(total);
  } else {
    return total;
  }
}

}  // namespace uvec
