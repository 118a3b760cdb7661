// Helpers for work that a thread is doing itself, and that may last only microseconds. They are threads of
// Pool::Helpers, which poll for a while after each piece of work, since waking a thread takes longer than many a piece.
//
// All work that is on offer shares them: after each slice, a helper goes to the work that has the fewest.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>

#include "platform/basics.h"

namespace uvec {

// The work that has to be left for helpers to pay: if they are awake, and if they have to be woken.
constexpr std::chrono::microseconds kWorthSharing{4}, kWorthWaking{25};

class SharedWork : Immovable {
 public:
  // Does a slice of about a millisecond, and tells whether more is left. Each helper keeps its number.
  virtual bool help(size_t helper) = 0;

 protected:
  ~SharedWork() = default;

  static bool areHelpersAwake();
  // Up to so many may come. The work must be done without them too.
  void offer(size_t helpers) noexcept;
  // Wakes more, if too few are awake.
  void callHelpers() noexcept;
  // After `offer`, it has to be repeated until it is true: no helper is left in the work then.
  bool withdraw() noexcept;

 private:
  friend class Crew;
  int seat_ = -1;
  size_t wanted_ = 0;
};

// Calls body(0) to body(count - 1), which never wait, and which take about `expected` together. Helpers join in if that
// pays. After an exception no further call starts, and the first is rethrown once the running ones have ended.
void shareTasksBy(size_t count, std::chrono::nanoseconds expected, const std::function<void(size_t)>& body);

template <class Body>
void shareTasks(size_t count, std::chrono::nanoseconds expected, const Body& body) {
  if (count > 1 && expected > kWorthSharing) return shareTasksBy(count, expected, std::cref(body));
  for (size_t task = 0; task < count; ++task) body(task);
}

// The same for body(offset, size) on the pieces of so many bytes, which take as long as a copy of them. Each but the
// last has a multiple of `unit`.
template <class Body>
void shareBytes(size_t bytes, size_t unit, const Body& body) {
  const size_t piece = roundUp(std::clamp<size_t>(bytes / 64, 64 * KiB, 2 * MiB), unit);
  shareTasks(divideUp(bytes, piece), std::chrono::nanoseconds(bytes / 32),
             [&](size_t index) { body(index * piece, std::min(piece, bytes - index * piece)); });
}

}  // namespace uvec
