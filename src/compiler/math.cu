// The functions that compiled kernels call: those of Math that are no single instruction, and rounding to 16 bits.
// emit/math-library.ts copies the ones that a kernel needs out of this file's PTX.

namespace {

// Where JavaScript differs from C, and whole powers of whole numbers, which programs expect to be exact.
template <class Float>
__device__ __forceinline__ Float power(Float base, Float exponent) {
  if (isnan(exponent) || (fabs(base) == 1 && isinf(exponent))) return exponent - exponent;
  if (base == trunc(base) && exponent == trunc(exponent) && exponent >= 0 && exponent < 64) {
    double product = 1, square = base;
    for (int bits = exponent; bits != 0; bits >>= 1, square *= square) {
      if (bits & 1) product *= square;
    }
    if (fabs(product) < 0x1p53) return product;
  }
  return pow(base, exponent);
}

__device__ __forceinline__ unsigned float16Bits(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return isnan(value) ? 0x7e00 : bits;
}

__device__ __forceinline__ unsigned bfloat16Bits(float value) {
  const unsigned bits = __float_as_uint(value);
  return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Its last bit is set if anything was dropped, so that rounding it further gives what rounding the double gives.
__device__ __forceinline__ float roundedToOdd(double value) {
  const float truncated = __double2float_rz(value);
  return truncated == value ? truncated : __uint_as_float(__float_as_uint(truncated) | 1);
}

}  // namespace

#define FUNCTIONS(ONE, TWO, HALF)                                                                                \
  ONE(acos)                                                                                                      \
  ONE(acosh) ONE(asin) ONE(asinh) ONE(atan) ONE(atanh) ONE(cbrt) ONE(cos) ONE(cosh) ONE(exp) ONE(expm1) ONE(log) \
      ONE(log10) ONE(log1p) ONE(log2) ONE(sin) ONE(sinh) ONE(tan) ONE(tanh) TWO(atan2, atan2) TWO(fmod, fmod)    \
          TWO(hypot, hypot) TWO(pow, power) HALF(toFloat16, float16Bits) HALF(toBfloat16, bfloat16Bits)

#define EXPORTED extern "C" __device__ __noinline__
#define DEFINE_ONE(name)                                        \
  EXPORTED float uvec_##name##_f32(float x) { return name(x); } \
  EXPORTED double uvec_##name##_f64(double x) { return name(x); }
#define DEFINE_TWO(name, function)                                              \
  EXPORTED float uvec_##name##_f32(float x, float y) { return function(x, y); } \
  EXPORTED double uvec_##name##_f64(double x, double y) { return function(x, y); }
#define DEFINE_HALF(name, function)                                    \
  EXPORTED unsigned uvec_##name##_f32(float x) { return function(x); } \
  EXPORTED unsigned uvec_##name##_f64(double x) { return function(roundedToOdd(x)); }
FUNCTIONS(DEFINE_ONE, DEFINE_TWO, DEFINE_HALF)

// NVRTC drops a function that no kernel calls.
#define CALL_ONE(name, ...) *out += uvec_##name##_f32(x) + uvec_##name##_f64(y);
#define CALL_TWO(name, ...) *out += uvec_##name##_f32(x, y) + uvec_##name##_f64(x, y);
extern "C" __global__ void keep_all(double* out, float x, double y) { FUNCTIONS(CALL_ONE, CALL_TWO, CALL_ONE) }
