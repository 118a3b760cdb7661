#include "platform/exit_guard.h"

#include <unistd.h>

#include <set>
#include <thread>

#include "platform/library.h"

namespace uvec {
namespace {

struct Guards {
  void await(Lock& lock) {
    const auto start = std::chrono::steady_clock::now();
    while (!patiences.empty() && std::chrono::steady_clock::now() - start < *patiences.rbegin()) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      lock.lock();
    }
  }

  std::mutex mutex;
  std::multiset<ExitGuard::Patience> patiences;
  size_t watches = 0;
  bool mainThreadWatches = false;
  bool exiting = false;
};

thread_local int depth = 0;

void beforeExit() {
  Locked<Guards> guards;
  guards->exiting = true;
  guards->await(guards);
}

// `exit` destroys its own thread's thread_locals before it does anything else. This asks glibc itself, because the
// prebuilt addon's C++ library would use `atexit` for a thread_local.
void callFirstAtExit() {
  using Register = int (*)(void (*)(void*), void* object, void* inLibrary);
  static char anchor;
  if (const auto add = findFunction<Register>("__cxa_thread_atexit_impl")) {
    add([](void*) { beforeExit(); }, nullptr, &anchor);
  } else {
    std::atexit(beforeExit);
  }
}

}  // namespace

ExitGuard::ExitGuard(Patience patience) : patience_(patience) {
  Locked<Guards> guards;
  if (depth++ == 0 && guards->exiting) {
    guards.unlock();
    for (;;) pause();
  }
  guards->patiences.insert(patience);
}

ExitGuard::~ExitGuard() {
  const Locked<Guards> guards;
  --depth;
  guards->patiences.erase(guards->patiences.find(patience_));
}

ExitWatch::ExitWatch(bool isMainThread) {
  if (isMainThread) callFirstAtExit();
  const Locked<Guards> guards;
  ++guards->watches;
  guards->mainThreadWatches |= isMainThread;
}

ExitWatch::~ExitWatch() {
  Locked<Guards> guards;
  if (--guards->watches == 0 && !guards->mainThreadWatches) guards->await(guards);
}

}  // namespace uvec
