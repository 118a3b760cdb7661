#pragma once

// NVRTC has no built-ins for these, and takes the divisions as constant expressions.
#define INFINITY (1.0f / 0.0f)
#define NAN (0.0f / 0.0f)
#define HUGE_VALF INFINITY
#define HUGE_VAL (1.0 / 0.0)

#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

// With the values that libcu++ gives them.
#ifndef FP_NAN
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#endif

template <class Float>
__device__ int fpclassify(Float x) {
  constexpr double kSmallestNormal = sizeof(Float) == 4 ? 0x1p-126 : 0x1p-1022;
  const double size = x < 0 ? -double(x) : double(x);
  return x != x ? FP_NAN : size == HUGE_VAL ? FP_INFINITE : size == 0 ? FP_ZERO : size < kSmallestNormal ? FP_SUBNORMAL : FP_NORMAL;
}
