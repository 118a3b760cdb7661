#include "device/event.h"

#include <algorithm>
#include <thread>

#include "device/gpu.h"
#include "device/watcher.h"
#include "platform/futex.h"

namespace uvec {

using namespace std::chrono_literals;

Event::~Event() {
  if (stream_) stream_->recycle(handle_);
}

EventPtr Event::ofJob(Pool pool, std::function<void()> job, Events after, Kind kind) {
  auto event = std::make_shared<Event>(pool == Pool::SetUp || pool == Pool::Compile ? Kind::SetUp : kind);
  auto run = [event, job = std::move(job)]() mutable {
    try {
      job();
    } catch (...) {
      event->error_ = std::current_exception();
    }
    job = nullptr;  // whoever sees the end may count on what the job held being free
    event->state_ = event->error_ ? State::Failed : State::Done;
  };
  if (allEnded(after)) {
    post(pool, std::move(run));
    return event;
  }
  // The job takes no thread of the pool while it waits, since what it waits for may be queued there too.
  watch(std::move(after), true, [pool, event, run = std::move(run)]() mutable {
    try {
      post(pool, std::move(run));
    } catch (...) {
      event->error_ = std::current_exception();
      event->state_ = State::Failed;
    }
  });
  return event;
}

Gpu* Event::gpu() const { return stream_ ? &stream_->gpu : nullptr; }

Event::State Event::known() const {
  const State state = state_;
  return state == State::Pending && stream_ && stream_->passed(sequence_) ? State::Done : state;
}

Event::State Event::poll() {
  if (const State state = known(); state != State::Pending || !stream_) return state;
  Gpu& owner = stream_->gpu;
  enterDriver(owner.driver);
  cu::Result result = isDeferred ? stream_->flush() : cu::kSuccess;
  if (result == cu::kSuccess) result = owner.driver.EventQuery(handle_);
  if (result == cu::kNotReady) return State::Pending;
  if (result == cu::kSuccess) {
    stream_->markPassed(sequence_);
  } else if (cu::isFatal(result)) {
    owner.markLost(result);
  } else {
    // A refused query is no proof of a fault. If the GPU still works, the next poll asks again.
    owner.probe();
    if (!owner.lost()) return State::Pending;
  }
  State first = State::Pending;  // every thread must see the same outcome
  state_.compare_exchange_strong(first, stream_->passed(sequence_) ? State::Done : State::Failed);
  return state_;
}

void addEvent(Events& events, const EventPtr& event) {
  for (EventPtr& other : events) {
    if (other == event) return;
    if (event->stream() && other->stream() == event->stream()) {
      if (event->sequence() > other->sequence()) other = event;
      return;
    }
  }
  events.push_back(event);
}

bool allEnded(Events& events) {
  while (!events.empty() && events.back()->ended()) events.pop_back();
  return events.empty();
}

// The pause between two polls of a blocked thread: none at first, then a small part of the time already waited.
static Clock::duration pollingPause(Clock::duration waited) {
  // A sleep lasts at least 55 µs, which would show in anything shorter than a millisecond or two.
  return waited < 2ms ? 0ms : std::min<Clock::duration>(waited / 128, 1ms);
}

static bool needsHostCore(const Event& event) { return !event.gpu() || event.gpu()->runsOnHost; }

bool waitFor(Events& events, Clock::duration limit, Clock::duration waited) {
  const auto start = Clock::now();
  while (!allEnded(events)) {
    const auto elapsed = Clock::now() - start;
    if (elapsed >= limit) return false;
    if (const auto pause = pollingPause(waited + elapsed); pause > 0ms) {
      sleepFor(pause);
    } else if (elapsed > 50us || needsHostCore(*events.back())) {
      std::this_thread::yield();  // a thread of ours may need the core to end the work
    }
  }
  return true;
}

void waitFor(const EventPtr& event) {
  Events events{event};
  ++blockingWaits();
  waitFor(events, Clock::duration::max());
}

}  // namespace uvec
