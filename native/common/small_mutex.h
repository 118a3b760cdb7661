// A mutex of four bytes, for objects of which there may be millions. It spins a little before it sleeps: what it
// guards is over sooner than a sleeping thread wakes.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

namespace uvec {

class SmallMutex {
 public:
  void lock() {
    for (int spins = 0; spins < kSpins; ++spins) {
      int expected = kFree;
      if (state_ == kFree && state_.compare_exchange_weak(expected, kHeld)) return;
    }
    while (state_.exchange(kAwaited) != kFree) futex(FUTEX_WAIT_PRIVATE, kAwaited);
  }

  void unlock() {
    if (state_.exchange(kFree) == kAwaited) futex(FUTEX_WAKE_PRIVATE, 1);
  }

 private:
  enum { kFree, kHeld, kAwaited };
  static constexpr int kSpins = 4000;  // a few microseconds

  void futex(int operation, int value) { syscall(SYS_futex, &state_, operation, value, nullptr); }

  std::atomic<int> state_ = kFree;
};

}  // namespace uvec
