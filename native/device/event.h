// The end of some queued work: a CUDA event on a stream, or a job on one of the addon's threads.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "driver/api.h"
#include "platform/basics.h"
#include "platform/executor.h"

namespace uvec {

class Gpu;
class Stream;
class Event;
using EventPtr = std::shared_ptr<Event>;
using Events = std::vector<EventPtr>;

class Event : Immovable {
 public:
  enum class State { Pending, Done, Failed };
  // Set-up (starting a GPU, pinning, compiling) is what timeouts leave out.
  enum class Kind { Work, SetUp };

  Event(Stream& stream, cu::Event handle, uint64_t sequence) : stream_(&stream), handle_(handle), sequence_(sequence) {}
  explicit Event(Kind kind) : kind_(kind) {}
  ~Event();

  // Runs `job` on a thread of the pool, once the events in `after` have ended. If it throws, the event fails and keeps
  // the exception. The jobs of Pool::SetUp and Pool::Compile are always set-up.
  static EventPtr ofJob(Pool pool, std::function<void()> job, Events after = {}, Kind kind = Kind::Work);

  // Ends an event that has neither a stream nor a job.
  void markDone() { state_ = State::Done; }

  // Returns the state without asking the driver, so it may still be Pending after the work has ended.
  State known() const;
  State poll();
  bool ended() { return poll() != State::Pending; }

  Stream* stream() const { return stream_; }  // null for a job
  Gpu* gpu() const;
  cu::Event handle() const { return handle_; }
  uint64_t sequence() const { return sequence_; }  // its place in the stream
  Kind kind() const { return kind_; }
  // Why a job failed. A stream's event fails only with its GPU.
  std::exception_ptr error() const { return known() == State::Failed ? error_ : nullptr; }

  // Its work may be stopped and poisoned, so nothing that depends on it is queued before it has ended.
  std::atomic<bool> mayBeStopped = false;
  std::atomic<bool> isDeferred = false;  // see Stream::recordDeferred

 private:
  std::atomic<State> state_ = State::Pending;
  Kind kind_ = Kind::Work;
  Stream* stream_ = nullptr;
  cu::Event handle_ = nullptr;
  uint64_t sequence_ = 0;
  std::exception_ptr error_;
};

// Adds an event to a list, in the place of an earlier one of the same stream.
void addEvent(Events& events, const EventPtr& event);
// Drops the events that have ended, and tells whether that was all of them.
bool allEnded(Events& events);

using Clock = std::chrono::steady_clock;

// Waits until `events` have ended or `limit` has passed. `waited` is the time spent on them in earlier calls.
bool waitFor(Events& events, Clock::duration limit, Clock::duration waited = {});
// Blocks with no limit, so use it only for work that is known to be short.
void waitFor(const EventPtr& event);

}  // namespace uvec
