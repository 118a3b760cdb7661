// Registers and masks, for the files of instructions. Each of those is included once for each instruction set, after
// `kLanes` has been defined. All is private to that file, so that no code for a newer processor is shared with another.
#pragma once

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#include "kernels/each/bytecode.h"

// A result may be in the register of an operand, but lane by lane.
#if defined(__clang__)
#define UVEC_LANES_APART _Pragma("clang loop vectorize(assume_safety)")
#else
#define UVEC_LANES_APART _Pragma("GCC ivdep")
#endif
#define UVEC_EACH_LANE(lane) UVEC_LANES_APART for (size_t lane = 0; lane < kLanes; ++lane)

// All that an instruction calls is inlined, or its loops would not become vector instructions.
#define UVEC_INSTRUCTION(name) [[gnu::flatten]] const Instruction* name(const Instruction* at, Frame& frame)

namespace uvec::each {
namespace {

using i32 = int32_t;
using u32 = uint32_t;
using i64 = int64_t;
using u64 = uint64_t;
using Mask = uint64_t;

constexpr Mask kAllLanes = ~Mask{0} >> (64 - kLanes);

template <size_t kBytes>
struct UnsignedOf {
  using Is = u32;
};
template <>
struct UnsignedOf<8> {
  using Is = u64;
};
template <class T>
using Bits = typename UnsignedOf<sizeof(T)>::Is;

template <class T>
constexpr bool kIsFloat = T(0.5) != 0;

template <class To, class From>
To bitCast(From value) {
  return __builtin_bit_cast(To, value);
}

template <class T>
T read(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void write(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class T>
T* registerAt(Frame& frame, int32_t offset) {
  return reinterpret_cast<T*>(reinterpret_cast<char*>(&frame) + offset);
}

template <class T>
T shared(Frame& frame, int32_t offset) {
  return read<T>(registerAt<char>(frame, offset));
}

// A whole register is stored, since the next instruction may load all of it.
template <class T>
void setShared(Frame& frame, int32_t offset, T value) {
  write<u64>(registerAt<char>(frame, offset), bitCast<Bits<T>>(value));
}

template <class T, bool kVaries>
struct Operand {
  Operand(Frame& frame, int32_t offset) : values(registerAt<T>(frame, offset)) {}
  T operator[](size_t lane) const { return values[lane]; }
  const T* values;
};

template <class T>
struct Operand<T, false> {
  Operand(Frame& frame, int32_t offset) : value(shared<T>(frame, offset)) {}
  T operator[](size_t) const { return value; }
  T value;
};

template <class T>
constexpr char letterOf(bool varies) {
  return !varies ? 's' : sizeof(T) == 8 ? 'd' : 'w';
}

// Calls `visit` for each lane of a mask, in order.
template <class Visit>
void forLanesOf(Mask mask, Visit visit) {
  if (mask == kAllLanes) {
#pragma GCC unroll 4
    for (size_t lane = 0; lane < kLanes; ++lane) visit(lane);
    return;
  }
  for (mask &= kAllLanes; mask != 0; mask &= mask - 1) visit(static_cast<size_t>(__builtin_ctzll(mask)));
}

// The lanes for which `test` holds. It compares numbers of the size of T.
template <class T, class Test>
Mask lanesWhere(Test test) {
  if constexpr (kLanes == 1) return test(0);
  alignas(64) Bits<T> flags[kLanes];
  UVEC_EACH_LANE(lane) flags[lane] = test(lane) ? ~Bits<T>{0} : 0;
  Mask mask = 0;
#if defined(__AVX512DQ__)
  constexpr size_t kStep = 64 / sizeof(T);
  const auto topBits = [&](size_t at) -> Mask {
    const __m512i part = _mm512_load_si512(flags + at);
    return sizeof(T) == 8 ? _mm512_movepi64_mask(part) : _mm512_movepi32_mask(part);
  };
#elif defined(__AVX2__)
  constexpr size_t kStep = 32 / sizeof(T);
  const auto topBits = [&](size_t at) -> Mask {
    const __m256 part = _mm256_load_ps(reinterpret_cast<const float*>(flags + at));
    return sizeof(T) == 8 ? _mm256_movemask_pd(_mm256_castps_pd(part)) : _mm256_movemask_ps(part);
  };
#else
  constexpr size_t kStep = kLanes < 32 ? 1 : 32;
  const auto topBits = [&](size_t at) -> Mask {
    Bits<T> bits = 0;
    for (size_t lane = 0; lane < kStep; ++lane) bits |= flags[at + lane] & Bits<T>{1} << lane;
    return bits;
  };
#endif
#pragma GCC unroll 16
  for (size_t at = 0; at < kLanes; at += kStep) mask |= topBits(at) << at;
  return mask;
}

struct LaneBits {
  constexpr LaneBits() {
    for (size_t lane = 0; lane < 32; ++lane) narrow[lane] = wide[lane] = u32{1} << lane;
  }
  u32 narrow[32] = {};
  u64 wide[32] = {};
};
constexpr LaneBits kLaneBits;

// Calls `visit(lane, isSet)` for every lane, in a form that becomes masked vector instructions on numbers like T.
template <class T, class Visit>
void withMask(Mask mask, Visit visit) {
  constexpr size_t kHalf = kLanes < 32 ? 1 : 32;
#pragma GCC unroll 2
  for (size_t begin = 0; begin < kLanes; begin += kHalf) {
    const Bits<T> half = static_cast<u32>(mask >> begin);
    UVEC_LANES_APART
    for (size_t lane = 0; lane < kHalf; ++lane) {
      if constexpr (sizeof(T) == 8)
        visit(begin + lane, (half & kLaneBits.wide[lane]) != 0);
      else
        visit(begin + lane, (half & kLaneBits.narrow[lane]) != 0);
    }
  }
}

// Code without AVX, such as the C library's, is slow until the upper halves of the registers have been cleared.
inline void leaveVectorCode() {
#if defined(__AVX__)
  _mm256_zeroupper();
#endif
}

}  // namespace
}  // namespace uvec::each
