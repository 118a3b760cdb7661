#include "platform/executor.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <map>
#include <memory>
#include <system_error>

#include "platform/crew.h"
#include "platform/process.h"
#include "platform/processor.h"

namespace uvec {
namespace {

std::atomic<size_t> coreCount = 1;

// An exception that left a thread would end the process.
void runContained(const std::function<void()>& task) noexcept {
  try {
    task();
  } catch (...) {
  }
}

// Grows, up to its limit, whenever no thread is idle, and shrinks again when threads stay so.
class ThreadPool {
 public:
  enum class IfRefused { Throw, Queue };

  // With `polls`, one thread looks for the next task for a while, since waking a thread takes longer than many a task.
  explicit ThreadPool(size_t limit, bool polls = false) : limit_(limit), polls_(polls) {}

  void add(std::function<void()> task, std::chrono::nanoseconds delay, IfRefused ifRefused) {
    Lock lock(mutex_);
    if (tasks_.size() >= idle_ && threads_ < limit_) {
      try {
        startThread([this] { serve(); });
        ++threads_;
      } catch (const std::system_error&) {
        if (threads_ == 0 && ifRefused == IfRefused::Throw) throw;
      }
    }
    tasks_.emplace(Clock::now() + delay, std::move(task));
    const bool isSeen = isPolling_.exchange(false) && tasks_.size() == 1;
    lock.unlock();
    if (!isSeen) wake_.notify_one();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kIdleLifetime{5};

  void serve() {
    Lock lock(mutex_);
    while (awaitTask(lock)) {
      auto task = std::move(tasks_.extract(tasks_.begin()).mapped());
      if (!tasks_.empty()) wake_.notify_one();  // another thread must now watch for the next task's time
      lock.unlock();
      runContained(task);
      task = nullptr;
      lock.lock();
      if (polls_ && tasks_.empty() && !hasPoller_ && usableCores() > 2) poll(lock);
    }
    --threads_;
  }

  void poll(Lock& lock) {
    constexpr std::chrono::microseconds kLongestPoll{100};
    hasPoller_ = isPolling_ = true;
    ++idle_;
    lock.unlock();
    for (const auto since = Clock::now(); isPolling_ && Clock::now() - since < kLongestPoll;)
      pauseBriefly(Clock::now() - since);
    lock.lock();
    --idle_;
    hasPoller_ = isPolling_ = false;
  }

  // Returns false if the thread has been idle for long enough to end.
  bool awaitTask(Lock& lock) {
    const auto retireAt = Clock::now() + kIdleLifetime;
    for (;;) {
      const auto until = tasks_.empty() ? retireAt : tasks_.begin()->first;
      if (Clock::now() >= until) return !tasks_.empty();
      ++idle_;
      wake_.wait_until(lock, until);
      --idle_;
    }
  }

  const size_t limit_;
  const bool polls_;
  bool hasPoller_ = false;
  std::atomic<bool> isPolling_ = false;  // until a task is added
  std::mutex mutex_;
  std::condition_variable wake_;
  std::multimap<Clock::time_point, std::function<void()>> tasks_;  // by the time at which each is due
  size_t idle_ = 0;
  size_t threads_ = 0;
};

ThreadPool& threadsOf(Pool pool) {
  // In the order of the enumeration.
  static auto* const pools = new std::array{ThreadPool(std::clamp<size_t>(usableCores(), 4, 16), true),
                                            ThreadPool(12),
                                            ThreadPool(4),
                                            ThreadPool(8),
                                            ThreadPool(2),
                                            ThreadPool(1024),
                                            ThreadPool(1024, true),
                                            ThreadPool(usableCores()),
                                            ThreadPool(12, true)};
  return (*pools)[static_cast<size_t>(pool)];
}

// Shared with the helper threads, which may start only after the loop is over.
struct Loop {
  void work() {
    Lock lock(mutex);
    while (next < count) {
      const size_t index = next++;
      ++running;
      lock.unlock();
      std::exception_ptr thrown;
      try {
        (*body)(index);
      } catch (...) {
        thrown = std::current_exception();
      }
      lock.lock();
      if (thrown && !error) {
        error = std::move(thrown);
        next = count;
      }
      if (--running == 0) finished.notify_all();
    }
  }

  const std::function<void(size_t)>* body = nullptr;
  std::mutex mutex;
  std::condition_variable finished;
  size_t count = 0;
  size_t next = 0;
  size_t running = 0;
  std::exception_ptr error;
};

}  // namespace

void post(Pool pool, std::function<void()> task, std::chrono::nanoseconds delay) {
  threadsOf(pool).add(std::move(task), delay, ThreadPool::IfRefused::Throw);
}

void postCleanup(Pool pool, std::function<void()> task) noexcept {
  try {
    threadsOf(pool).add(std::move(task), {}, ThreadPool::IfRefused::Queue);
  } catch (const std::bad_alloc&) {
    // What the task was to free stays with the process.
  }
}

void startThread(std::function<void()> loop) {
  startDetachedThread([loop = std::move(loop)] { runContained(loop); });
}

size_t usableCores() { return coreCount; }

void setUsableCores(size_t count) { coreCount = std::max<size_t>(count, 1); }

size_t& blockingWaits() {
  thread_local size_t count = 0;
  return count;
}

void parallelFor(size_t count, size_t threads, const std::function<void(size_t)>& body, Pool pool) {
  threads = std::min({threads, count, usableCores()});
  if (threads <= 1) {
    for (size_t index = 0; index < count; ++index) body(index);
    return;
  }
  auto loop = std::make_shared<Loop>();
  loop->body = &body;
  loop->count = count;
  try {
    for (size_t helper = 1; helper < threads; ++helper) post(pool, [loop] { loop->work(); });
  } catch (const std::exception&) {
    // This thread does the work with the helpers that it has.
  }
  loop->work();
  Lock lock(loop->mutex);
  loop->finished.wait(lock, [&] { return loop->running == 0; });
  if (loop->error) std::rethrow_exception(std::move(loop->error));
}

void moveBytes(void* target, const void* source, size_t bytes) {
  const uint64_t to = toAddress(target), from = toAddress(source);
  if (bytes <= 256 * KiB || Range{to, to + bytes}.overlaps({from, from + bytes})) {
    if (bytes > 0) std::memmove(target, source, bytes);
    return;
  }
  shareBytes(bytes, 64,
             [&](size_t offset, size_t size) { std::memcpy(toPointer(to + offset), toPointer(from + offset), size); });
}

}  // namespace uvec
