#include "platform/processor.h"

#include <atomic>
#include <thread>

namespace uvec {

VectorLevel highestVectorLevel() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
    const bool hasAvx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    return hasAvx512 ? VectorLevel::Avx512 : VectorLevel::Avx2;
  }
#endif
  return VectorLevel::Baseline;
}

static std::atomic<VectorLevel> levelInUse = highestVectorLevel();

VectorLevel vectorLevel() { return levelInUse.load(std::memory_order_relaxed); }
void useVectorLevel(VectorLevel level) { levelInUse = level; }

void pauseBriefly(std::chrono::nanoseconds waited) {
  using namespace std::chrono_literals;
  if (waited > 2ms) return std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 64, 1ms));
  if (waited > 30us) return std::this_thread::yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

}  // namespace uvec
