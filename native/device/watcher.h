// Calls back when events have ended. One thread polls for the whole process, and only while there is something to
// poll: the driver's own callbacks never come after a fault.
#pragma once

#include <optional>

#include "device/event.h"

namespace uvec {

// When to look for the end of a thread's next wait. A loop repeats its waits, so this is learned from the last ones.
struct Forecast {
  Clock::duration wakeAfter{};
  // While this is positive, the callback comes at that time even if the events have not ended. Waking an event loop
  // takes tens of microseconds, which then pass before the end instead of after it.
  int trust = 0;
};

struct Watch {
  Events events;
  std::function<void()> callback;  // runs on the watcher's thread, and must not throw
  bool urgent = false;             // somebody is waiting for it
  std::atomic<bool> cancelled = false;
  const Clock::time_point since = Clock::now();
  Forecast forecast;  // the watcher's own until `hasEnded`, and then that for the next wait
  std::atomic<bool> hasEnded = false;
  Clock::duration sleptUntil{};                 // as it was asked for, from `since`
  std::optional<Clock::duration> spinningFrom;  // from `since`
};

std::shared_ptr<Watch> watch(Events events, bool urgent, std::function<void()> callback, Forecast forecast = {});

// A forecast may call back early, so the woken thread calls this. It polls briefly, and tells whether the events have
// ended. If not, the callback will come again.
bool confirmEnd(const std::shared_ptr<Watch>& entry);

}  // namespace uvec
