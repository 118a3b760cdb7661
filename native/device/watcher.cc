#include "device/watcher.h"

#include <thread>

#include "platform/executor.h"
#include "platform/futex.h"

namespace uvec {
namespace {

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
    if (entry->urgent) {
      lastUrgent_ = Clock::now();
      ++urgentCount_;
      wakeOne(urgentCount_);
    }
    added_.push_back(std::move(entry));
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

  void poll(std::vector<std::shared_ptr<Watch>>& watches) {
    using namespace std::chrono_literals;
    Lock lock(mutex_);
    while (!watches.empty() || !added_.empty()) {
      watches.insert(watches.end(), added_.begin(), added_.end());
      added_.clear();
      lock.unlock();
      bool urgent = false;
      std::erase_if(watches, [&](const auto& entry) {
        if (entry->cancelled) return true;
        if (!allEnded(entry->events)) {
          urgent |= entry->urgent;
          return false;
        }
        entry->callback();
        return true;
      });
      std::this_thread::yield();
      lock.lock();
      const auto pause = urgent ? pollingPause(Clock::now() - lastUrgent_) : 1ms;
      if (!added_.empty() || pause <= 0ms) continue;
      const int seen = urgentCount_;
      const timespec limit{0, std::chrono::nanoseconds(pause).count()};
      lock.unlock();
      sleepOn(urgentCount_, seen, &limit);
      lock.lock();
    }
    running_ = false;
  }

  std::mutex mutex_;
  std::atomic<int> urgentCount_ = 0;
  std::vector<std::shared_ptr<Watch>> added_;
  Clock::time_point lastUrgent_;
  bool running_ = false;
};

}  // namespace

std::shared_ptr<Watch> watch(Events events, bool urgent, std::function<void()> callback) {
  auto entry = std::make_shared<Watch>();
  entry->events = std::move(events);
  entry->callback = std::move(callback);
  entry->urgent = urgent;
  immortal<Watcher>().add(entry);
  return entry;
}

}  // namespace uvec
