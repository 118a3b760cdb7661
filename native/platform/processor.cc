#include "platform/processor.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <atomic>
#include <thread>

#include "platform/futex.h"

namespace uvec {

// `__builtin_cpu_supports` needs a library that not every toolchain has.
VectorLevel highestVectorLevel() {
#if defined(__x86_64__)
  const auto hasAll = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  constexpr unsigned kSavesYmm = 0x06, kSavesZmm = 0xe6;  // bits of XCR0
  unsigned unused = 0, basic = 0, extended = 0, saved = 0;
  __get_cpuid(1, &unused, &unused, &basic, &unused);
  __get_cpuid_count(7, 0, &unused, &extended, &unused, &unused);
  if (basic & bit_OSXSAVE) asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  if (hasAll(saved, kSavesYmm) && hasAll(basic, bit_FMA) && hasAll(extended, bit_AVX2 | bit_BMI2)) {
    const bool hasAvx512 = hasAll(extended, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
    return hasAvx512 && hasAll(saved, kSavesZmm) ? VectorLevel::Avx512 : VectorLevel::Avx2;
  }
#endif
  return VectorLevel::Baseline;
}

static std::atomic<VectorLevel> levelInUse = highestVectorLevel();

VectorLevel vectorLevel() { return levelInUse.load(std::memory_order_relaxed); }
void useVectorLevel(VectorLevel level) { levelInUse = level; }

void pauseBriefly(std::chrono::nanoseconds waited) {
  using namespace std::chrono_literals;
  if (waited > 2ms) return sleepFor(std::min<std::chrono::nanoseconds>(waited / 64, 1ms));
  if (waited > 30us) return std::this_thread::yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

}  // namespace uvec
