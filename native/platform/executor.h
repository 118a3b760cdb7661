// The addon's own threads. libuv's pool is left to the user's file and network work.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>

namespace uvec {

// Each pool has a bounded number of threads. No task waits for a task that is queued in its own pool, and a task that
// may wait for long has a pool apart from those that never do, so a burst of work cannot deadlock.
enum class Pool {
  Compute,   // work on host memory, which never waits
  Staging,   // copies through staging buffers, which wait for a GPU
  SetUp,     // starting a GPU and pinning
  Compile,   // compiling and loading kernels; loading waits for every running kernel
  Release,   // unpinning and freeing, which wait for every running kernel
  Emulator,  // the work of emulated streams, which never waits, but may run for long
  Kernels,   // compiled kernels on the host, which may run for long
  Helpers,   // see crew.h
  File,      // reading and writing files, which waits for a disk and a GPU
};

// Runs `task` on a thread of the pool, not before `delay` has passed. What it throws is dropped.
// Throws std::system_error if the pool has no thread and the system refuses one.
void post(Pool pool, std::function<void()> task, std::chrono::nanoseconds delay = {});

// Never throws, so destructors may call it. If the system refuses a thread, the task waits until a `post` gets one.
void postCleanup(Pool pool, std::function<void()> task) noexcept;

// Starts a thread outside the pools, for a polling loop. What `loop` throws is dropped. Throws std::system_error.
void startThread(std::function<void()> loop);

// How many cores this process can keep busy. Node knows that, and each import passes it on.
size_t usableCores();
void setUsableCores(size_t count);

// Calls body(0) to body(count - 1) on up to `threads` threads, this one included. After an exception no further
// call starts, and the first is rethrown once the running ones have ended.
void parallelFor(size_t count, size_t threads, const std::function<void(size_t)>& body, Pool pool = Pool::Compute);

// memmove, on several threads when it is large and the two sides are apart.
void moveBytes(void* target, const void* source, size_t bytes);

// How often this thread has blocked on queued work. The stress harness checks that no async call adds to it.
size_t& blockingWaits();

}  // namespace uvec
