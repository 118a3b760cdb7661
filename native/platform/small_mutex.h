// A mutex of four bytes, for objects of which there may be millions. It spins a little before it sleeps: what it
// guards is over sooner than a sleeping thread wakes.
#pragma once

#include "platform/futex.h"

namespace uvec {

class SmallMutex {
 public:
  void lock() {
    for (int spins = 0; spins < kSpins; ++spins) {
      int expected = kFree;
      if (state_ == kFree && state_.compare_exchange_weak(expected, kHeld)) return;
    }
    while (state_.exchange(kAwaited) != kFree) sleepOn(state_, kAwaited);
  }

  void unlock() {
    if (state_.exchange(kFree) == kAwaited) wakeOne(state_);
  }

 private:
  enum { kFree, kHeld, kAwaited };
  static constexpr int kSpins = 4000;  // a few microseconds

  std::atomic<int> state_ = kFree;
};

}  // namespace uvec
