#include "platform/processor.h"

#include <thread>

namespace uvec {

#if defined(__x86_64__)
bool hasAvx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
}

bool hasAvx512() {
  return hasAvx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}
#else
bool hasAvx2() { return false; }
bool hasAvx512() { return false; }
#endif

void pauseBriefly(std::chrono::nanoseconds waited) {
  using namespace std::chrono_literals;
  if (waited > 2ms) return std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 64, 1ms));
  if (waited > 30us) return std::this_thread::yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

}  // namespace uvec
