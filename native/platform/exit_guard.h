// The process's exit destroys the statics of NVRTC and of the driver, and a thread of ours that is inside them then
// crashes it. Some are registered during such a call, so no `atexit` handler of ours can be sure to come first.
#pragma once

#include <chrono>

#include "platform/basics.h"

namespace uvec {

// While it lives, an exit waits, for `patience` at most. Once the process is exiting, a thread's first guard never
// returns from its constructor.
class ExitGuard : Immovable {
 public:
  using Patience = std::chrono::milliseconds;
  // kLong is for calls that always end, and kShort for calls that may be waiting for a kernel.
  static constexpr Patience kLong{60'000}, kShort{500};

  explicit ExitGuard(Patience patience);
  ~ExitGuard();

 private:
  Patience patience_;
};

// Like `callAtExit`, but before every other handler where the system allows that. Only the main thread may call it.
void callFirstAtExit(void (*handler)());

// Each JavaScript thread has one. The main thread's makes the exit wait. Without that, the last worker's waits as it
// ends, since Node stops its workers before it exits.
class ExitWatch : Immovable {
 public:
  explicit ExitWatch(bool isMainThread);
  ~ExitWatch();
};

}  // namespace uvec
