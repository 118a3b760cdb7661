// The addon's own threads. libuv's pool is left to the user's file and network work.
#pragma once

#include <cstddef>
#include <functional>

namespace uvec {

// Runs `task`, which must not throw, on another thread. Tasks may block: none waits for another to end.
void post(std::function<void()> task);

// Calls body(0) to body(count - 1) on up to `threads` threads, this one included. After an exception no further
// call starts, and the first is rethrown once the running ones have ended.
void parallelFor(size_t count, size_t threads, const std::function<void(size_t)>& body);

// memmove, on several threads when it is large and the two sides are apart.
void moveBytes(void* target, const void* source, size_t bytes);

}  // namespace uvec
