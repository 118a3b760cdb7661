#include "kernels/each/reduction.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <string>

#include "platform/error.h"

namespace uvec::each {
namespace {

enum class Operation { Add, And, Or, Xor, Min, Max };
using enum Operation;

template <Operation kOperation, class T>
constexpr T identity() {
  using Limits = std::numeric_limits<T>;
  if (kOperation == Min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  if (kOperation == Max) return Limits::has_infinity ? -Limits::infinity() : Limits::min();
  return kOperation == And ? T(-1) : T(-0.0);
}

// As in JavaScript: NaN wins, -0 is below 0, and integers wrap.
template <Operation kOperation, class T>
T joined(T a, T b) {
  if constexpr (kOperation == Min || kOperation == Max) {
    const bool isLess = a < b || (a == b && std::signbit(static_cast<double>(a)));
    return a != a || (b == b && isLess == (kOperation == Min)) ? a : b;
  } else if constexpr (std::is_floating_point_v<T>) {
    return a + b;
  } else {
    const uint64_t x = a, y = b;
    return T(kOperation == Add ? x + y : kOperation == And ? x & y : kOperation == Or ? x | y : x ^ y);
  }
}

template <Operation kOperation, class E, class C>
Reduction reduction() {
  static constexpr C kNone = identity<kOperation, C>();
  const auto clear = [](const Memory& copy) {
    for (size_t at = 0; at < copy.bytes; at += sizeof(C)) std::memcpy(copy.data + at, &kNone, sizeof(C));
  };
  const auto join = [](const Memory& copy, std::byte* vector) {
    for (size_t at = 0; at < copy.bytes / sizeof(C); ++at) {
      if (std::memcmp(copy.data + at * sizeof(C), &kNone, sizeof(C)) == 0) continue;
      C collected;
      E element;
      std::memcpy(&collected, copy.data + at * sizeof(C), sizeof(C));
      std::memcpy(&element, vector + at * sizeof(E), sizeof(E));
      element = static_cast<E>(joined<kOperation, C>(element, collected));
      std::memcpy(vector + at * sizeof(E), &element, sizeof(E));
    }
  };
  return {sizeof(E), sizeof(C), clear, join};
}

using Reductions = std::map<std::string, Reduction, std::less<>>;

template <class E, class C = E>
void addType(Reductions& all, const std::string& types) {
  all["add." + types] = reduction<Add, E, C>();
  all["min." + types] = reduction<Min, E, C>();
  all["max." + types] = reduction<Max, E, C>();
  if constexpr (std::is_integral_v<E>) {
    all["and." + types] = reduction<And, E, C>();
    all["or." + types] = reduction<Or, E, C>();
    all["xor." + types] = reduction<Xor, E, C>();
  }
}

Reductions listReductions() {
  Reductions all;
  addType<int8_t>(all, "int8.s8");
  addType<uint8_t>(all, "uint8.u8");
  addType<int16_t>(all, "int16.s16");
  addType<uint16_t>(all, "uint16.u16");
  addType<int32_t>(all, "int32.s32");
  addType<uint32_t>(all, "uint32.s32");
  addType<int64_t>(all, "int64.s64");
  addType<uint64_t>(all, "uint64.s64");
  addType<float>(all, "float32.f32");
  addType<float, double>(all, "float32.f64");
  addType<double>(all, "float64.f64");
  return all;
}

}  // namespace

Reduction reductionNamed(std::string_view name) {
  static const Reductions* const all = new Reductions(listReductions());
  const auto found = all->find(name);
  if (found == all->end()) fail("ARGUMENT", "the bytecode is malformed: it has no reduction ", name, ".");
  return found->second;
}

}  // namespace uvec::each
