// Most timeouts end only at a tick of the system's clock, which is every 15.6 ms. A high-resolution timer ends within
// half a millisecond, and unlike `timeBeginPeriod` changes nothing for the rest of the process.
#include "platform/futex.h"

#include <windows.h>

#include <algorithm>
#include <memory>

namespace uvec {

void sleepOn(std::atomic<int>& word, int seen, std::optional<std::chrono::nanoseconds> limit) {
  using namespace std::chrono_literals;
  if (!limit || *limit >= 16ms) {
    WaitOnAddress(&word, &seen, sizeof seen, limit ? *limit / 1ms : INFINITE);
  } else if (word == seen) {
    sleepFor(std::min<std::chrono::nanoseconds>(*limit, 500us));  // nothing can wake it, so it returns early
  }
}

void wakeOne(std::atomic<int>& word) { WakeByAddressSingle(&word); }
void wakeAll(std::atomic<int>& word) { WakeByAddressAll(&word); }

void sleepFor(std::chrono::nanoseconds time) {
  const std::unique_ptr<void, decltype(&CloseHandle)> timer(
      CreateWaitableTimerExW(nullptr, nullptr, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS), CloseHandle);
  const LARGE_INTEGER fromNow{.QuadPart = -std::max<int64_t>(time.count() / 100, 1)};
  if (timer && SetWaitableTimer(timer.get(), &fromNow, 0, nullptr, nullptr, FALSE)) {
    WaitForSingleObject(timer.get(), INFINITE);
  } else {
    Sleep(std::chrono::ceil<std::chrono::milliseconds>(time).count());
  }
}

void sleepPrecisely() {}

}  // namespace uvec
