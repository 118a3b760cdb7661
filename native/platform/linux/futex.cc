#include "platform/futex.h"

#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <thread>

namespace uvec {

void sleepOn(std::atomic<int>& word, int seen, std::optional<std::chrono::nanoseconds> limit) {
  const int64_t ns = limit ? limit->count() : 0;
  const timespec timeout{ns / std::nano::den, ns % std::nano::den};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen, limit ? &timeout : nullptr);
}

void wakeOne(std::atomic<int>& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1); }
void wakeAll(std::atomic<int>& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX); }
void sleepFor(std::chrono::nanoseconds time) { std::this_thread::sleep_for(time); }
void sleepPrecisely() { prctl(PR_SET_TIMERSLACK, 1000); }

}  // namespace uvec
