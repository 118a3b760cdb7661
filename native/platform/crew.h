// Helpers for work that a thread is doing itself, and that may last only microseconds. They are threads of
// Pool::Helpers, which poll for a while after each piece of work, since waking a thread takes longer than many a piece.
//
// All work that is on offer shares them: after each slice, a helper goes to the work that has the fewest.
#pragma once

#include <cstddef>

#include "platform/basics.h"

namespace uvec {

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

}  // namespace uvec
