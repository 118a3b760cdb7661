#include "common/executor.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <memory>
#include <thread>

#include "common/basics.h"

namespace uvec {
namespace {

// Grows whenever no thread is idle, and shrinks again when threads stay so.
class Executor {
 public:
  void post(std::function<void()> task) {
    Lock lock(mutex_);
    tasks_.push_back(std::move(task));
    if (tasks_.size() > idle_) {
      try {
        std::thread(&Executor::serve, this).detach();
        ++threads_;
      } catch (const std::system_error&) {
        if (threads_ == 0) {
          tasks_.pop_back();
          throw;
        }
      }
    }
    lock.unlock();
    wake_.notify_one();
  }

 private:
  void serve() {
    pthread_setname_np(pthread_self(), "uvec");
    Lock lock(mutex_);
    for (;;) {
      ++idle_;
      const bool found = wake_.wait_for(lock, std::chrono::seconds(5), [&] { return !tasks_.empty(); });
      --idle_;
      if (!found) break;
      auto task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
    }
    --threads_;
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  size_t idle_ = 0;
  size_t threads_ = 0;
};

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

size_t usableCores() {
  static const size_t cores = [] {
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
  }();
  return cores;
}

}  // namespace

void post(std::function<void()> task) { immortal<Executor>().post(std::move(task)); }

void parallelFor(size_t count, size_t threads, const std::function<void(size_t)>& body) {
  threads = std::min({threads, count, usableCores()});
  if (threads <= 1) {
    for (size_t index = 0; index < count; ++index) body(index);
    return;
  }
  auto loop = std::make_shared<Loop>();
  loop->body = &body;
  loop->count = count;
  for (size_t helper = 1; helper < threads; ++helper) post([loop] { loop->work(); });
  loop->work();
  Lock lock(loop->mutex);
  loop->finished.wait(lock, [&] { return loop->running == 0; });
  if (loop->error) std::rethrow_exception(std::move(loop->error));
}

void moveBytes(void* target, const void* source, size_t bytes) {
  constexpr size_t kChunk = 2 * MiB;
  const uint64_t to = toAddress(target), from = toAddress(source);
  if (bytes <= kChunk || Range{to, to + bytes}.overlaps({from, from + bytes})) {
    if (bytes > 0) std::memmove(target, source, bytes);
    return;
  }
  parallelFor(divideUp(bytes, kChunk), 8, [&](size_t index) {
    const size_t offset = index * kChunk;
    std::memcpy(toPointer(to + offset), toPointer(from + offset), std::min(kChunk, bytes - offset));
  });
}

}  // namespace uvec
