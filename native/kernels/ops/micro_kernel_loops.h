// The code of micro_kernels.h. A file in sets/ defines kVectorBytes and kPanelVectors, and then includes this.
// It calls no function that other files have too, since the linker might keep the copy for another processor.
#pragma once

#include "kernels/ops/micro_kernels.h"

namespace uvec {
namespace {

template <class T>
struct Loops {
  static constexpr size_t kLanes = kVectorBytes / sizeof(T), kLine = 64 / sizeof(T);
  typedef T Vector __attribute__((vector_size(kVectorBytes)));

  static Vector load(const T* from) {
    Vector loaded;
    __builtin_memcpy(&loaded, from, sizeof loaded);
    return loaded;
  }

  static void prefetch(const T* row, i64 bytes) {
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<u64>(row) + bytes));
  }

  template <bool isDirect, class A, class B>
  static B termOf(A a, B b) {
    return isDirect ? (b - a) * (b - a) : a * b;
  }

  static T sumOfLanes(Vector sums) {
    typedef T Narrow __attribute__((vector_size(16)));
    Narrow parts[kVectorBytes / 16];
    __builtin_memcpy(parts, &sums, sizeof parts);
    for (size_t part = 1; part < kVectorBytes / 16; ++part) parts[0] += parts[part];
    if constexpr (sizeof(T) == 4) return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
    return parts[0][0] + parts[0][1];
  }

  template <bool isDirect, size_t kVectors>
  static void outer(const Strip<T>& strip, const T* panel) {
    Vector sums[kStripRows][kVectors] = {};
    for (size_t begin = 0; begin < strip.length; begin += kLine) {
      for (const T* row : strip.rows) prefetch(row + begin, strip.aheadBytes);
      const size_t end = begin + kLine < strip.length ? begin + kLine : strip.length;
#pragma GCC unroll 1
      for (size_t at = begin; at < end; ++at, panel += kVectors * kLanes) {
#pragma GCC unroll 6
        for (size_t row = 0; row < kStripRows; ++row) {
#pragma GCC unroll 4
          for (size_t column = 0; column < kVectors; ++column)
            sums[row][column] += termOf<isDirect>(strip.rows[row][at], load(panel + column * kLanes));
        }
      }
    }
    const auto [first, pitch, adds] = Target{strip.sums, strip.pitch, strip.adds};
#pragma GCC unroll 6
    for (size_t row = 0; row < kStripRows; ++row) {
#pragma GCC unroll 4
      for (size_t column = 0; column < kVectors; ++column) {
        T* to = first + row * pitch + column * kLanes;
        const Vector total = adds ? load(to) + sums[row][column] : sums[row][column];
        __builtin_memcpy(to, &total, sizeof total);
      }
    }
  }

  template <bool isDirect>
  static void inner(const Strip<T>& strip, const T* other) {
    Vector sums[kStripRows] = {};
    const size_t whole = strip.length / kLanes * kLanes;
    for (size_t at = 0; at < whole; at += kLanes) {
#pragma GCC unroll 6
      for (size_t row = 0; row < kStripRows; ++row) {
        prefetch(strip.rows[row] + at, strip.aheadBytes);
        sums[row] += termOf<isDirect>(load(strip.rows[row] + at), load(other + at));
      }
    }
    T totals[kStripRows];
#pragma GCC unroll 6
    for (size_t row = 0; row < kStripRows; ++row) totals[row] = sumOfLanes(sums[row]);
    for (size_t row = 0; row < kStripRows; ++row) {
      for (size_t at = whole; at < strip.length; ++at) totals[row] += termOf<isDirect>(strip.rows[row][at], other[at]);
      T& to = strip.sums[row * strip.pitch];
      to = strip.adds ? to + totals[row] : totals[row];
    }
  }

  static T squares(const T* row, size_t length) {
    Vector even = {}, odd = {};
    size_t at = 0;
    for (; at + 2 * kLanes <= length; at += 2 * kLanes) {
      even += load(row + at) * load(row + at);
      odd += load(row + at + kLanes) * load(row + at + kLanes);
    }
    T total = sumOfLanes(even + odd);
    for (; at < length; ++at) total += row[at] * row[at];
    return total;
  }

  template <class From>
  static T valueOf(From value) {
    return value;
  }
  static T valueOf(Bfloat16 value) { return __builtin_bit_cast(float, u32{value.bits} << 16); }
  // It has no choice and no arithmetic on subnormal floats, so that its loop becomes quick vector code.
  static T valueOf(Float16 value) {
    const int magnitude = value.bits & 0x7fff, isSmall = -(magnitude < 0x400), isSpecial = -(magnitude >= 0x7c00);
    const int normal = ((magnitude << 13) + (112 << 23)) | (isSpecial & 0x7f800000);
    const int small = __builtin_bit_cast(int, float(magnitude) * 0x1p-24f);
    return __builtin_bit_cast(float, u32((normal & ~isSmall) | (small & isSmall)) | u32{value.bits} >> 15 << 31);
  }

  template <class From>
  static void widenFrom(const void* elements, i64 first, i64 stride, size_t count, T* __restrict to) {
    const From* from = static_cast<const From*>(elements) + first;
    if (stride == 1) {
      for (size_t at = 0; at < count; ++at) to[at] = valueOf(from[at]);
    } else {
      for (size_t at = 0; at < count; ++at) to[at] = valueOf(from[i64(at) * stride]);
    }
  }

  static void widen(Type type, const void* elements, i64 first, i64 stride, size_t count, T* to) {
    auto* from = widenFrom<T>;
    if constexpr (sizeof(T) == 4) {
      if (type == Type::int8) from = widenFrom<signed char>;
      if (type == Type::uint8) from = widenFrom<u8>;
      if (type == Type::float16) from = widenFrom<Float16>;
      if (type == Type::bfloat16) from = widenFrom<Bfloat16>;
    }
    from(elements, first, stride, count, to);
  }

  struct Target {
    T* first;
    size_t pitch;
    bool adds;
  };

  template <bool isDirect, size_t kVectors>
  static constexpr auto kOuter = outer < isDirect,
                        kVectors <= kPanelVectors ? kVectors : 1 > ;

  static constexpr MicroKernels<T> kAll = {kLanes,
                                           kPanelVectors,
                                           {{kOuter<false, 1>, kOuter<false, 2>, kOuter<false, 3>, kOuter<false, 4>},
                                            {kOuter<true, 1>, kOuter<true, 2>, kOuter<true, 3>, kOuter<true, 4>}},
                                           {inner<false>, inner<true>},
                                           squares,
                                           widen};
};

constexpr ProductSet kProducts = {Loops<float>::kAll, Loops<double>::kAll};

}  // namespace
}  // namespace uvec
