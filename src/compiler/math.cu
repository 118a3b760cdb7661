// The functions that compiled kernels call: those of Math that are no single instruction, and rounding to 16 bits.
// emit/math-library.ts copies the ones that a kernel needs out of this file's PTX.

namespace {

// CUDA's functions may be off by an ulp or two. Programs expect exact results where those are whole numbers or powers of
// two, as in Math.floor(Math.log2(8)), so the functions below find such cases by exact arithmetic.

template <class Float>
__device__ __forceinline__ bool isWhole(Float x) {
  return x == trunc(x);
}

// If so, `x` is 2 to the power of `exponent`.
template <class Float>
__device__ __forceinline__ bool isPowerOfTwo(Float x, int& exponent) {
  const Float fraction = frexp(x, &exponent);
  --exponent;
  return fraction == Float(0.5);
}

template <class Float>
__device__ __forceinline__ Float binaryLogarithm(Float x) {
  int exponent;
  return isPowerOfTwo(x, exponent) ? Float(exponent) : log2(x);
}

// Doubles hold the powers of ten up to 1e22 exactly. The floats nearest to their reciprocals count too, as in V8.
template <class Float>
__device__ __forceinline__ Float decimalLogarithm(Float x) {
  const Float estimate = log10(x), whole = rint(estimate);
  if (!(fabs(estimate - whole) < Float(0x1p-14) && fabs(whole) <= 22)) return estimate;
  double power = 1;
#pragma unroll 1
  for (int left = fabs(whole); left > 0; --left) power *= 10;
  return x == Float(whole < 0 ? 1 / power : power) ? whole : estimate;
}

// Gives the float within 8 ulp of `x` whose low half of the digits are zeros, or else NaN. Its square is exact.
__device__ __forceinline__ float shortened(float x) {
  const unsigned bits = __float_as_uint(x) + 8, low = bits & 0xfff;
  return __uint_as_float(low <= 16 ? bits - low : 0x7fc00000);
}

__device__ __forceinline__ double shortened(double x) {
  const unsigned long long bits = __double_as_longlong(x) + 8ull, low = bits & 0x7ffffff;
  return __longlong_as_double(low <= 16 ? bits - low : 0x7ff8000000000000);
}

// An exact root has at most a third of the digits. The test divides, since a cube could be subnormal and so be rounded.
template <class Float>
__device__ __forceinline__ Float cubeRoot(Float x) {
  const Float estimate = cbrt(x), root = shortened(estimate);
  return !isnan(root) && x / root == root * root ? root : estimate;
}

// Gives NaN unless the result is a power of two, or a whole number below 2^53.
template <class Float>
__device__ __forceinline__ Float exactPower(Float base, Float exponent) {
  const Float unknown = __uint_as_float(0x7fc00000);
  // No float but 1 has an exact root of a higher order than 1024.
  if (!(fabs(exponent) < 2048) || !isWhole(exponent * 1024)) return unknown;
  if (int scale; isPowerOfTwo(fabs(base), scale)) {
    const long long scaled = static_cast<long long>(exponent * 1024) * scale;
    if (scaled % 1024 != 0 || (base < 0 && !isWhole(exponent))) return unknown;
    return ldexp(Float(base < 0 && int(exponent) % 2 != 0 ? -1 : 1), int(scaled / 1024));
  }
  if (!isWhole(base) || exponent < 0) return unknown;
#pragma unroll 1
  for (; !isWhole(exponent); exponent *= 2) {
    const Float root = sqrt(base);
    if (!(base > 0) || fma(root, root, -base) != 0) return unknown;
    base = root;
  }
  if (exponent >= 64) return unknown;
  double product = 1, square = base;
  for (int bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if (bits & 1) product *= square;
  }
  return fabs(product) < 0x1p53 ? Float(product) : unknown;
}

template <class Float>
__device__ __forceinline__ Float power(Float base, Float exponent) {
  // C gives 1 for some of these, and JavaScript NaN.
  if (isnan(exponent) || (fabs(base) == 1 && isinf(exponent))) return exponent - exponent;
  const Float exact = exactPower(base, exponent);
  return isnan(exact) ? pow(base, exponent) : exact;
}

__device__ __forceinline__ float hypotenuse(float x, float y) { return hypot(x, y); }

// V8's steps, with its roundings. Its errors and those of CUDA's function could add up to more than 4 ulp.
__device__ __forceinline__ double hypotenuse(double x, double y) {
  const double large = fmax(fabs(x), fabs(y)), small = fmin(fabs(x), fabs(y));
  if (isinf(large)) return large;
  if (isnan(x) || isnan(y)) return x + y;
  const double ratio = large == 0 ? 0 : small / large;
  return sqrt(__dadd_rn(1, __dmul_rn(ratio, ratio))) * large;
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

#define FUNCTIONS(PLAIN, ONE, TWO, HALF)                                                                        \
  PLAIN(acos) PLAIN(acosh) PLAIN(asin) PLAIN(asinh) PLAIN(atan) PLAIN(atanh) PLAIN(cos) PLAIN(cosh) PLAIN(exp)  \
  PLAIN(expm1) PLAIN(log) PLAIN(log1p) PLAIN(sin) PLAIN(sinh) PLAIN(tan) PLAIN(tanh)                            \
  ONE(cbrt, cubeRoot) ONE(log10, decimalLogarithm) ONE(log2, binaryLogarithm)                                   \
  TWO(atan2, atan2) TWO(fmod, fmod) TWO(hypot, hypotenuse) TWO(pow, power)                                      \
  HALF(toFloat16, float16Bits) HALF(toBfloat16, bfloat16Bits)

#define EXPORTED extern "C" __device__ __noinline__
#define DEFINE_ONE(name, function)                                  \
  EXPORTED float uvec_##name##_f32(float x) { return function(x); } \
  EXPORTED double uvec_##name##_f64(double x) { return function(x); }
#define DEFINE_PLAIN(name) DEFINE_ONE(name, name)
#define DEFINE_TWO(name, function)                                              \
  EXPORTED float uvec_##name##_f32(float x, float y) { return function(x, y); } \
  EXPORTED double uvec_##name##_f64(double x, double y) { return function(x, y); }
#define DEFINE_HALF(name, function)                                    \
  EXPORTED unsigned uvec_##name##_f32(float x) { return function(x); } \
  EXPORTED unsigned uvec_##name##_f64(double x) { return function(roundedToOdd(x)); }
FUNCTIONS(DEFINE_PLAIN, DEFINE_ONE, DEFINE_TWO, DEFINE_HALF)

// NVRTC drops a function that no kernel calls.
#define CALL_ONE(name, ...) *out += uvec_##name##_f32(x) + uvec_##name##_f64(y);
#define CALL_TWO(name, ...) *out += uvec_##name##_f32(x, y) + uvec_##name##_f64(x, y);
extern "C" __global__ void keep_all(double* out, float x, double y) { FUNCTIONS(CALL_ONE, CALL_ONE, CALL_TWO, CALL_ONE) }
