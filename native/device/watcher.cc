#include "device/watcher.h"

#include <thread>

#include "platform/executor.h"
#include "platform/futex.h"

namespace uvec {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration kLongestSpin = 80us;

// The time until the next poll for a watch that somebody awaits. Polling without a pause would take a whole core, so
// that is done only from the time that the forecast gives.
Clock::duration pauseFor(Watch& entry, Clock::duration waited) {
  constexpr Clock::duration kShortest = 20us, kLongest = 1ms;
  const auto [wakeAfter, trust] = entry.forecast;
  if (waited >= wakeAfter && waited - entry.spinningFrom.value_or(waited) < kLongestSpin) {
    if (!entry.spinningFrom) entry.spinningFrom = waited;
    return 0us;
  }
  const auto step = waited >= wakeAfter
                        ? std::max(waited / 32, kShortest)
                        : std::min(wakeAfter - waited, trust > 0 ? kLongest : std::max(waited, 5 * kShortest));
  entry.sleptUntil = waited + std::min(step, kLongest);
  return entry.sleptUntil - waited;
}

// Forecasts a wake-up shortly before the next wait ends. It uses the planned end of a sleep, since sleeps overrun.
void noteEnd(Watch& entry, Clock::duration waited) {
  constexpr Clock::duration kMargin = 10us;
  constexpr int kFullTrust = 6;
  const auto [wakeAfter, trust] = entry.forecast;
  if (entry.spinningFrom && entry.sleptUntil <= *entry.spinningFrom) {
    entry.forecast = {wakeAfter + (waited - *entry.spinningFrom - kMargin) / 2, kFullTrust};
  } else {
    entry.forecast = {entry.sleptUntil - kMargin, std::max(trust - 1, 0)};
  }
  entry.hasEnded = true;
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
        sleepFor(std::chrono::milliseconds(1));
      }
    }
  }

  // Gives the time until the next poll.
  static Clock::duration pollOnce(std::vector<std::shared_ptr<Watch>>& watches) {
    Clock::duration pause = 1ms;
    const auto now = Clock::now();
    std::erase_if(watches, [&](const auto& entry) {
      if (entry->cancelled) return true;
      const auto waited = now - entry->since;
      if (allEnded(entry->events)) {
        noteEnd(*entry, waited);
      } else if (entry->forecast.trust == 0 || waited < entry->forecast.wakeAfter) {
        if (entry->urgent) pause = std::min(pause, pauseFor(*entry, waited));
        return false;
      }
      entry->callback();
      return true;
    });
    return pause;
  }

  // The thread lingers for a while with nothing to watch, since starting another takes as long as a short wait.
  void poll(std::vector<std::shared_ptr<Watch>>& watches) {
    constexpr Clock::duration kLinger = 500ms;
    sleepPrecisely();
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
      const Clock::duration limit = isIdle_ ? kLinger : pause;
      lock.unlock();
      sleepOn(wakeUps_, seen, limit);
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

std::shared_ptr<Watch> watch(Events events, bool urgent, std::function<void()> callback, Forecast forecast) {
  auto entry = std::make_shared<Watch>();
  entry->events = std::move(events);
  entry->callback = std::move(callback);
  entry->urgent = urgent;
  entry->forecast = forecast;
  immortal<Watcher>().add(entry);
  return entry;
}

bool confirmEnd(const std::shared_ptr<Watch>& entry) {
  if (entry->hasEnded) return true;
  if (!allEnded(entry->events)) {
    entry->spinningFrom = Clock::now() - entry->since;
    if (!waitFor(entry->events, kLongestSpin)) {
      entry->forecast.trust = 0;
      immortal<Watcher>().add(entry);
      return false;
    }
  }
  noteEnd(*entry, Clock::now() - entry->since);
  return true;
}

}  // namespace uvec
