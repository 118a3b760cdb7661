// Sleeping on a word. Its timeouts do not follow the wall clock, as a condition variable's do with an old C library.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <ctime>

namespace uvec {

// Returns at once unless `word` holds `seen`, and may return early.
inline void sleepOn(std::atomic<int>& word, int seen, const timespec* limit = nullptr) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen, limit);
}

inline void wakeOne(std::atomic<int>& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1); }
inline void wakeAll(std::atomic<int>& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX); }

}  // namespace uvec
