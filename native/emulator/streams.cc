// Emulated streams and events. A stream borrows a thread while it has work; an event is a position in a stream.
#include <algorithm>
#include <utility>

#include "emulator/state.h"
#include "platform/executor.h"

namespace uvec::emulator {
namespace {

struct Handles {
  std::mutex mutex;
  std::deque<Stream> streams;
  std::deque<Event> events;
};

cu::Result recordEvent(cu::Event handle, cu::Stream streamHandle) {
  Event& event = from(handle);
  if (!streamHandle) {  // the default stream, on which nobody here can queue anything
    event.stream = nullptr;
    return event.context.status();
  }
  if (!isStream(streamHandle)) return cu::kInvalidHandle;
  Stream& stream = from(streamHandle);
  if (&event.context != &stream.context) return cu::kInvalidHandle;
  if (const cu::Result error = checkNotCaptured(stream)) return error;
  event.stream = &stream;
  event.position = stream.position();
  return stream.context.status();
}

cu::Result queryEvent(cu::Event handle) {
  const Event& event = from(handle);
  if (const cu::Result error = checkNoCapture()) return error;
  if (takeFault(event.context.ordinal, Fault::Query)) return cu::kOperatingSystem;
  const Stream* stream = event.stream;
  // In this order: work that a lost context skipped has ended too.
  const bool reached = !stream || stream->reached(event.position);
  if (const cu::Result error = event.context.status()) return error;
  return reached ? cu::kSuccess : cu::kNotReady;
}

}  // namespace

Stream& createStream(Context& context) {
  const Locked<Handles> handles;
  return handles->streams.emplace_back(context);
}

void hurryStreams(int ordinal) {
  const Locked<Handles> handles;
  for (Stream& stream : handles->streams) {
    if (stream.context.ordinal == ordinal) stream.hurry();
  }
}

bool isStream(cu::Stream handle) {
  const Locked<Handles> handles;
  return std::ranges::any_of(handles->streams,
                             [&](const Stream& stream) { return toAddress(&stream) == toAddress(handle); });
}

void Stream::queue(double delayMs, std::function<void()> work) {
  const auto unlessLost = [this, work = std::move(work)] {
    std::shared_lock running(context.running);
    if (!context.lost()) work();
  };
  push({unlessLost, delayMs});
}

void Stream::queueOrRun(std::function<void()> work) {
  if (reached(position())) {
    work();
  } else {
    push({std::move(work)});
  }
}

void Stream::queueWait(Stream& other, uint64_t position) {
  if (!other.reached(position)) push({[] {}, 0, &other, position});
}

uint64_t Stream::position() {
  Lock lock(mutex_);
  return queued_;
}

void Stream::waitUntil(uint64_t position) {
  if (!context.lost()) ++blockingWaits();  // or what is queued is only skipped
  Lock lock(mutex_);
  progress_.wait(lock, [&] { return reached(position); });
}

void Stream::push(Step step) {
  Lock lock(mutex_);
  if (steps_.empty()) drainLater();  // first, since it may throw
  steps_.push_back(std::move(step));
  ++queued_;
}

void Stream::drainLater() {
  post(Pool::Emulator, [this] { drain(); });
}

void Stream::endDelay(uint64_t position) {
  Lock lock(mutex_);
  if (delayedAt_ != position) return;
  delayedAt_.reset();
  lock.unlock();
  drain();
}

void Stream::hurry() {
  Lock lock(mutex_);
  for (Step& step : steps_) step.delayMs = 0;
  if (std::exchange(delayedAt_, std::nullopt)) drainLater();
}

bool Stream::addFollower(Stream& follower, uint64_t position) {
  Lock lock(mutex_);
  if (reached(position)) return false;
  followers_.emplace(position, &follower);
  return true;
}

void Stream::drain() {
  Lock lock(mutex_);
  while (!steps_.empty()) {
    Step& step = steps_.front();  // it stays in the queue, so that `push` starts no second drain
    lock.unlock();
    if (step.awaited && step.awaited->addFollower(*this, step.awaitedPosition)) return;
    lock.lock();
    if (const double delayMs = std::exchange(step.delayMs, 0); delayMs > 0 && !context.lost()) {
      delayedAt_ = ended_;
      return post(
          Pool::Emulator, [this, position = *delayedAt_] { endDelay(position); },
          std::chrono::nanoseconds(static_cast<int64_t>(delayMs * 1e6)));
    }
    lock.unlock();
    try {
      std::exchange(step.work, nullptr)();
    } catch (const std::exception&) {
      context.lostBy = cu::kLaunchFailed;  // the host had no memory for it, and a GPU never skips work in silence
    }
    lock.lock();
    steps_.pop_front();
    ++ended_;
    progress_.notify_all();
    while (!followers_.empty() && reached(followers_.begin()->first)) {
      followers_.extract(followers_.begin()).mapped()->drainLater();
    }
  }
}

void addStreamFunctions(cu::Driver& table) {
  table.StreamCreateWithPriority = [](cu::Stream* stream, unsigned, int) {
    if (const cu::Result error = checkCurrent()) return error;
    return answer(stream, reinterpret_cast<cu::Stream>(&createStream(*currentContext())));
  };
  table.EventCreate = [](cu::Event* event, unsigned) {
    if (const cu::Result error = checkCurrent()) return error;
    const Locked<Handles> handles;
    return answer(event, reinterpret_cast<cu::Event>(&handles->events.emplace_back(*currentContext())));
  };
  table.EventRecord = recordEvent;
  table.EventQuery = queryEvent;
  table.StreamWaitEvent = [](cu::Stream stream, cu::Event event, unsigned) {
    if (Stream* other = from(event).stream) from(stream).queueWait(*other, from(event).position);
    return from(stream).context.status();
  };
  table.StreamSynchronize = [](cu::Stream stream) {
    if (const cu::Result error = checkNoCapture()) return error;
    from(stream).waitUntil(from(stream).position());
    return from(stream).context.status();
  };
}

}  // namespace uvec::emulator
