// Sleeping, and sleeping on a word. On Linux its timeouts do not follow the wall clock, as a condition variable's do
// with an old C library.
#pragma once

#include <atomic>
#include <chrono>
#include <optional>

namespace uvec {

// Returns at once unless `word` holds `seen`, and may return early.
void sleepOn(std::atomic<int>& word, int seen, std::optional<std::chrono::nanoseconds> limit = {});
void wakeOne(std::atomic<int>& word);
void wakeAll(std::atomic<int>& word);
// Use this instead of `sleep_for`, which on Windows lasts until the next tick of a clock that ticks every 15.6 ms.
void sleepFor(std::chrono::nanoseconds time);
// Makes this thread's sleeps end on time. By default a sleep on Linux lasts 50 µs longer than it was asked to.
void sleepPrecisely();

}  // namespace uvec
