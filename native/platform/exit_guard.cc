#include "platform/exit_guard.h"

#include <set>

#include "platform/futex.h"

namespace uvec {
namespace {

struct Guards {
  void await(Lock& lock) {
    const auto start = std::chrono::steady_clock::now();
    while (!patiences.empty() && std::chrono::steady_clock::now() - start < *patiences.rbegin()) {
      lock.unlock();
      sleepFor(std::chrono::milliseconds(1));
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

}  // namespace

ExitGuard::ExitGuard(Patience patience) : patience_(patience) {
  Locked<Guards> guards;
  if (depth++ == 0 && guards->exiting) {
    guards.unlock();
    for (;;) sleepFor(kLong);
  }
  guards->patiences.insert(patience);
}

ExitGuard::~ExitGuard() {
  const Locked<Guards> guards;
  --depth;
  guards->patiences.erase(guards->patiences.find(patience_));
}

ExitWatch::ExitWatch(bool isMainThread) {
  if (isMainThread) callFirstAtExit(beforeExit);
  const Locked<Guards> guards;
  ++guards->watches;
  guards->mainThreadWatches |= isMainThread;
}

ExitWatch::~ExitWatch() {
  Locked<Guards> guards;
  if (--guards->watches == 0 && !guards->mainThreadWatches) guards->await(guards);
}

}  // namespace uvec
