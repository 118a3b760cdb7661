// The functions that compiled kernels call: those of Math that are no single instruction, and rounding to 16 bits.
// targets/ptx-math.ts copies the ones that a kernel needs out of this file's PTX. Those on singles use no doubles.

namespace {

// CUDA's functions may be off by an ulp or two. Programs expect exact results where those are whole numbers or powers
// of two, as in Math.floor(Math.log2(8)), so the functions below find such cases by exact arithmetic.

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
__device__ const float kSinglePowersOfTen[] = {1e-22f, 1e-21f, 1e-20f, 1e-19f, 1e-18f, 1e-17f, 1e-16f, 1e-15f, 1e-14f,
                                               1e-13f, 1e-12f, 1e-11f, 1e-10f, 1e-9f,  1e-8f,  1e-7f,  1e-6f,  1e-5f,
                                               1e-4f,  1e-3f,  1e-2f,  1e-1f,  1e0f,   1e1f,   1e2f,   1e3f,   1e4f,
                                               1e5f,   1e6f,   1e7f,   1e8f,   1e9f,   1e10f,  1e11f,  1e12f,  1e13f,
                                               1e14f,  1e15f,  1e16f,  1e17f,  1e18f,  1e19f,  1e20f,  1e21f,  1e22f};

__device__ __forceinline__ bool isPowerOfTen(float x, float exponent) {
  return x == kSinglePowersOfTen[int(exponent) + 22];
}

__device__ __forceinline__ bool isPowerOfTen(double x, double exponent) {
  double power = 1;
#pragma unroll 1
  for (int left = fabs(exponent); left > 0; --left) power *= 10;
  return x == (exponent < 0 ? 1 / power : power);
}

template <class Float>
__device__ __forceinline__ Float decimalLogarithm(Float x) {
  const Float estimate = log10(x), whole = rint(estimate);
  return fabs(estimate - whole) < Float(0x1p-14) && fabs(whole) <= 22 && isPowerOfTen(x, whole) ? whole : estimate;
}

// CUDA's own sine, cosine and tangent of a large single use doubles. These are the bits of 2 / π, after 32 zeros.
__device__ const unsigned kTwoOverPi[] = {0,          0xa2f9836e, 0x4e441529, 0xfc2757d1,
                                          0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};

struct Angle {
  float sine, cosine;  // of what is left after the quarter turns, which is at most an eighth
  int quarters;
};

__device__ __forceinline__ Angle reduced(float x) {
  constexpr float kQuarter[] = {0x1.921fb6p+0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f};
  const float turns = rintf(x * 0x1.45f306p-1f);
  float r = fmaf(-turns, kQuarter[2], fmaf(-turns, kQuarter[1], fmaf(-turns, kQuarter[0], x)));
  int quarters = turns;
  if (fabsf(x) > 0x1p16f && !isinf(x)) {
    // Only 96 bits of 2 / π matter for an exponent. Their product with the digits has the quarters in its top two bits.
    const unsigned bits = __float_as_uint(x), first = (bits >> 23 & 0xff) - 120, *words = kTwoOverPi + first / 32;
    const auto term = [&](int at) {
      return (bits & 0x7fffffull | 0x800000) * __funnelshift_l(words[at + 1], words[at], first);
    };
    const unsigned long long size = (term(0) << 32) + term(1) + (term(2) >> 32), angle = x < 0 ? -size : size;
    quarters = (angle + (1ull << 61)) >> 62;
    const long long rest = angle - (static_cast<unsigned long long>(quarters) << 62);
    const float high = rest, low = rest - static_cast<long long>(high);
    r = fmaf(high, kQuarter[0], fmaf(low, kQuarter[0], high * kQuarter[1])) * 0x1p-62f;
  }
  const float z = -r * r;
  const float odd = fmaf(fmaf(fmaf(1.f / 362880, z, 1.f / 5040), z, 1.f / 120), z, 1.f / 6);
  const float even = fmaf(fmaf(fmaf(fmaf(1.f / 3628800, z, 1.f / 40320), z, 1.f / 720), z, 1.f / 24), z, 0.5f);
  return {x == 0 ? x : fmaf(r * z, odd, r), fmaf(z, even, 1.f), quarters};
}

__device__ __forceinline__ float sineOf(Angle angle, int moreQuarters) {
  const int quarters = angle.quarters + moreQuarters;
  const float size = quarters & 1 ? angle.cosine : angle.sine;
  return quarters & 2 ? -size : size;
}

__device__ __forceinline__ float sine(float x) { return sineOf(reduced(x), 0); }
__device__ __forceinline__ float cosine(float x) { return sineOf(reduced(x), 1); }
__device__ __forceinline__ float tangent(float x) { return sine(x) / cosine(x); }
__device__ __forceinline__ double sine(double x) { return sin(x); }
__device__ __forceinline__ double cosine(double x) { return cos(x); }
__device__ __forceinline__ double tangent(double x) { return tan(x); }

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

// Gives NaN unless the result is a power of two, or a whole number below 2^53. It may give larger ones too.
template <class Float>
__device__ __forceinline__ Float exactPower(Float base, Float exponent, Float estimate) {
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
  if (!(fabs(estimate) < Float(0x1p54)) || exponent >= 64 || exponent == 0) return unknown;
  unsigned long long product = 1, square = static_cast<long long>(base);
  for (int bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if (bits & 1) product *= square;
  }
  return product == 0 ? unknown : Float(static_cast<long long>(product));
}

template <class Float>
__device__ __forceinline__ Float power(Float base, Float exponent) {
  // C gives 1 for some of these, and JavaScript NaN.
  if (isnan(exponent) || (fabs(base) == 1 && isinf(exponent))) return exponent - exponent;
  const Float estimate = pow(base, exponent), exact = exactPower(base, exponent, estimate);
  return isnan(exact) ? estimate : exact;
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

#define FUNCTIONS(PLAIN, ONE, TWO, HALF)                                                                         \
  PLAIN(acos)                                                                                                    \
  PLAIN(acosh) PLAIN(asin) PLAIN(asinh) PLAIN(atan) PLAIN(atanh) PLAIN(cosh) PLAIN(exp) PLAIN(expm1) PLAIN(log)  \
      PLAIN(log1p) PLAIN(sinh) PLAIN(tanh) ONE(sin, sine) ONE(cos, cosine) ONE(tan, tangent) ONE(cbrt, cubeRoot) \
          ONE(log10, decimalLogarithm) ONE(log2, binaryLogarithm) TWO(atan2, atan2) TWO(fmod, fmod)              \
              TWO(hypot, hypotenuse) TWO(pow, power) HALF(toFloat16, float16Bits) HALF(toBfloat16, bfloat16Bits)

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
extern "C" __global__ void keep_all(double* out, float x, double y) {
  FUNCTIONS(CALL_ONE, CALL_ONE, CALL_TWO, CALL_ONE)
}
