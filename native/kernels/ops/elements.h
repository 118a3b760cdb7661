// The scalar types as the kernels of uvec/ops see them, on a GPU and on the host: their values and their order.
#pragma once

#include "kernels/params.h"

// The suffixes of kernels that exist for each type, and for each width in bytes.
#define UVEC_INTEGER_TYPES(X) \
  X(int8, signed char)        \
  X(uint8, u8) X(int16, short) X(uint16, u16) X(int32, int) X(uint32, u32) X(int64, i64) X(uint64, u64)
#define UVEC_FLOAT_TYPES(X) X(float16, Float16) X(bfloat16, Bfloat16) X(float32, float) X(float64, double)
#define UVEC_TYPES(X) UVEC_INTEGER_TYPES(X) UVEC_FLOAT_TYPES(X)
#define UVEC_SCANNED_TYPES(X) X(4, u32) X(8, u64) X(float32, float) X(float64, double)
#define UVEC_WIDTHS(X) X(1, u8) X(2, u16) X(4, u32) X(8, u64)

namespace uvec {

using u16 = unsigned short;
using i64 = long long;

struct Float16 {
  u16 bits;
};
struct Bfloat16 {
  u16 bits;
};

enum class Type : u64 {
#define UVEC_ENUMERATOR(name, T) name,
  UVEC_TYPES(UVEC_ENUMERATOR)
#undef UVEC_ENUMERATOR
};

// NVRTC has no <type_traits>.
template <class T>
constexpr bool kIsFloat = false;
#define UVEC_IS_FLOAT(name, T) \
  template <>                  \
  inline constexpr bool kIsFloat<T> = true;
UVEC_FLOAT_TYPES(UVEC_IS_FLOAT)
#undef UVEC_IS_FLOAT

template <bool isFirst, class First, class Second>
struct Choice {
  using Is = First;
};
template <class First, class Second>
struct Choice<false, First, Second> {
  using Is = Second;
};

template <class To, class From>
UVEC_SHARED To bitCast(From from) {
  union {
    From from;
    To to;
  } both{from};
  return both.to;
}

template <class T>
UVEC_SHARED T* elementsOf(OperandSpan span) {
  return reinterpret_cast<T*>(span.address);
}

UVEC_SHARED u64 lesser(u64 a, u64 b) { return a < b ? a : b; }

// A 64-bit division is a long subroutine on a GPU.
UVEC_SHARED u64 quotient(u64 a, u64 b) { return (a | b) >> 32 == 0 ? u32(a) / u32(b) : a / b; }
UVEC_SHARED u64 partsOf(u64 count, u64 partSize) { return (count + partSize - 1) / partSize; }

// Gives each element, as its bits, an unsigned key. Keys rise with the numbers, or fall if the order is `reversed`.
// Both zeros have one key, and so have all NaNs, which count as larger than any number.
template <class Bits>
class KeyOrder {
 public:
  using Key = typename Choice<sizeof(Bits) == 8, u64, u32>::Is;
  static constexpr Key kLargest = Bits(~Bits{0}), kSign = kLargest / 2 + 1;

  UVEC_SHARED KeyOrder(Type type, bool reversed) {
    const bool isFloat = type >= Type::float16, isSigned = isFloat || u64(type) % 2 == 0;
    const int fractionBits = type == Type::float16 ? 10 : type == Type::bfloat16 ? 7 : type == Type::float32 ? 23 : 52;
    floatSign_ = isFloat ? kSign : 0;
    flip_ = isSigned ? kSign : 0;
    infinity_ = isFloat ? kSign - Key(u64{1} << fractionBits) : kLargest;
    reverse_ = reversed ? kLargest : 0;
    nan_ = reversed ? 0 : kLargest;
  }

  UVEC_SHARED Key operator()(Key bits) const {
    const Key magnitude = bits & (kSign - 1);
#if defined(__CUDACC__) || defined(__AVX512F__)
    const Key rising = bits & floatSign_ ? kSign - magnitude : bits ^ flip_;
#else
    // The same without a choice, for which a branch would be mispredicted at every other float.
    const Key negative = -Key((bits & floatSign_) != 0);
    const Key rising = ((kSign - magnitude) & negative) | ((bits ^ flip_) & ~negative);
#endif
    return magnitude > infinity_ ? nan_ : rising ^ reverse_;
  }

  // The bits that have a key, unless it is that of a twin.
  UVEC_SHARED Key bitsOf(Key key) const {
    const Key rising = key ^ reverse_;
    return ~rising & floatSign_ ? (kSign - rising) | kSign : rising ^ flip_;
  }

  UVEC_SHARED bool isNan(Key bits) const { return (bits & (kSign - 1)) > infinity_; }
  UVEC_SHARED Key plainNan() const { return infinity_ | infinity_ >> 1; }

  // Whether it is -0 or NaN.
  UVEC_SHARED bool isTwin(Key bits) const { return isNan(bits) | ((bits == kSign) & (floatSign_ != 0)); }

 private:
  Key floatSign_, flip_, infinity_, reverse_, nan_;
};

// Indices in results are u32 or u64.
UVEC_SHARED u64 loadIndex(OperandSpan indices, u64 indexBytes, u64 at) {
  return indexBytes == 8 ? elementsOf<const u64>(indices)[at] : elementsOf<const u32>(indices)[at];
}

UVEC_SHARED void storeIndex(OperandSpan indices, u64 indexBytes, i64 at, u64 index) {
  if (indexBytes == 8) {
    elementsOf<u64>(indices)[at] = index;
  } else {
    elementsOf<u32>(indices)[at] = index;
  }
}

}  // namespace uvec
