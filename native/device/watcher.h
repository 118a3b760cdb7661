// Calls back when events have ended. One thread polls for the whole process, and only while there is something to
// poll: the driver's own callbacks never come after a fault.
#pragma once

#include "device/event.h"

namespace uvec {

struct Watch {
  Events events;
  std::function<void()> callback;  // runs on the watcher's thread, and must not throw
  bool urgent = false;             // somebody is waiting for it
  std::atomic<bool> cancelled = false;
  const Clock::time_point since = Clock::now();
  Clock::duration expected{};  // how long it will probably take
  std::atomic<Clock::duration> took{};
};

std::shared_ptr<Watch> watch(Events events, bool urgent, std::function<void()> callback, Clock::duration expected = {});

}  // namespace uvec
