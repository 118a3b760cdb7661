#include "device/watcher.h"

#include <sys/prctl.h>

#include <thread>

#include "platform/executor.h"
#include "platform/futex.h"

namespace uvec {
namespace {

using namespace std::chrono_literals;

// The time until the next poll for a watch that somebody awaits. Polling without a pause would take a whole core, so
// that is done only around the time that the last wait took, which a loop repeats.
Clock::duration pauseFor(const Watch& entry, Clock::time_point now) {
  constexpr Clock::duration kMargin = 45us, kShortest = 20us, kLongest = 1ms;
  const auto waited = now - entry.since, early = entry.expected - waited;
  if (early < kMargin && early > -kMargin) return 0us;
  if (early > 0us) return std::min({early - kMargin, std::max(waited, 5 * kShortest), kLongest});
  return std::clamp(waited / 32, kShortest, kLongest);
}

class Watcher {
 public:
  void add(std::shared_ptr<Watch> entry) {
    Lock lock(mutex_);
    try {
      if (!running_) startThread([this] { run(); });
      running_ = true;
    } catch (const std::system_error&) {
      if (entry->urgent) throw;  // the others come from destructors, and wait until a later call gets a thread
    }
    const bool wakes = entry->urgent || isIdle_;
    added_.push_back(std::move(entry));
    if (!wakes) return;
    isIdle_ = false;
    ++wakeUps_;
    lock.unlock();
    wakeOne(wakeUps_);
  }

 private:
  // The thread must go on whatever happens, or nobody would be woken again.
  void run() {
    std::vector<std::shared_ptr<Watch>> watches;
    for (;;) {
      try {
        return poll(watches);
      } catch (const std::exception&) {
        std::erase(watches, nullptr);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    }
  }

  // Gives the time until the next poll.
  static Clock::duration pollOnce(std::vector<std::shared_ptr<Watch>>& watches) {
    Clock::duration pause = 1ms;
    const auto now = Clock::now();
    std::erase_if(watches, [&](const auto& entry) {
      if (entry->cancelled) return true;
      if (!allEnded(entry->events)) {
        if (entry->urgent) pause = std::min(pause, pauseFor(*entry, now));
        return false;
      }
      entry->took = now - entry->since;
      entry->callback();
      return true;
    });
    return pause;
  }

  // The thread lingers for a while with nothing to watch, since starting another takes as long as a short wait.
  void poll(std::vector<std::shared_ptr<Watch>>& watches) {
    constexpr Clock::duration kLinger = 500ms;
    prctl(PR_SET_TIMERSLACK, 1000);  // by default a sleep lasts 50 µs longer than it was asked to
    Lock lock(mutex_);
    while (!isIdle_ || !added_.empty()) {
      isIdle_ = false;
      watches.insert(watches.end(), added_.begin(), added_.end());
      added_.clear();
      lock.unlock();
      const auto pause = pollOnce(watches);
      if (pause <= 0ms) std::this_thread::yield();
      lock.lock();
      if (!added_.empty() || pause <= 0ms) continue;
      isIdle_ = watches.empty();
      const int seen = wakeUps_;
      const timespec limit{0, std::chrono::nanoseconds(isIdle_ ? kLinger : pause).count()};
      lock.unlock();
      sleepOn(wakeUps_, seen, &limit);
      lock.lock();
    }
    running_ = isIdle_ = false;
  }

  std::mutex mutex_;
  std::atomic<int> wakeUps_ = 0;
  std::vector<std::shared_ptr<Watch>> added_;
  bool running_ = false, isIdle_ = false;
};

}  // namespace

std::shared_ptr<Watch> watch(Events events, bool urgent, std::function<void()> callback, Clock::duration expected) {
  auto entry = std::make_shared<Watch>();
  entry->events = std::move(events);
  entry->callback = std::move(callback);
  entry->urgent = urgent;
  entry->expected = expected;
  immortal<Watcher>().add(entry);
  return entry;
}

}  // namespace uvec
