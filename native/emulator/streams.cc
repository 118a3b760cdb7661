// Emulated streams and events. A stream borrows a thread while it has work; an event is a position in a stream.
#include <algorithm>
#include <thread>

#include "common/executor.h"
#include "emulator/state.h"

namespace uvec::emulator {
namespace {

struct Handles {
  std::mutex mutex;
  std::deque<Stream> streams;
  std::deque<Event> events;
};

template <class Handle>
cu::Result createHandle(Handle* handle, auto list) {
  if (const cu::Result error = checkCurrent()) return error;
  auto& handles = immortal<Handles>();
  Lock lock(handles.mutex);
  return answer(handle, reinterpret_cast<Handle>(&(handles.*list).emplace_back(*currentContext())));
}

// Users may name a stream.
bool isStream(cu::Stream handle) {
  auto& handles = immortal<Handles>();
  Lock lock(handles.mutex);
  return std::ranges::any_of(handles.streams,
                             [&](const Stream& stream) { return toAddress(&stream) == toAddress(handle); });
}

cu::Result recordEvent(cu::Event handle, cu::Stream streamHandle) {
  Event& event = from(handle);
  if (!streamHandle) {  // the default stream, on which nobody here can queue anything
    event.stream = nullptr;
    return event.context.status();
  }
  if (!isStream(streamHandle)) return cu::kInvalidHandle;
  Stream& stream = from(streamHandle);
  if (&event.context != &stream.context) return cu::kInvalidHandle;
  event.stream = &stream;
  event.position = stream.position();
  return stream.context.status();
}

cu::Result queryEvent(cu::Event handle) {
  const Event& event = from(handle);
  const Stream* stream = event.stream;
  // In this order: work that a lost context skipped has ended too.
  const bool reached = !stream || stream->reached(event.position);
  if (const cu::Result error = event.context.status()) return error;
  return reached ? cu::kSuccess : cu::kNotReady;
}

}  // namespace

void Stream::queue(double delayMs, std::function<void()> work) {
  push([this, delayMs, work = std::move(work)] {
    if (delayMs > 0 && !context.lost) std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(delayMs));
    std::shared_lock running(context.running);
    if (!context.lost) work();
  });
}

void Stream::queueOrRun(std::function<void()> work) {
  if (reached(position())) {
    work();
  } else {
    push(std::move(work));
  }
}

void Stream::queueWait(Stream& other, uint64_t position) {
  if (!other.reached(position)) push([&other, position] { other.waitUntil(position); });
}

uint64_t Stream::position() {
  Lock lock(mutex_);
  return queued_;
}

void Stream::waitUntil(uint64_t position) {
  Lock lock(mutex_);
  progress_.wait(lock, [&] { return reached(position); });
}

void Stream::push(std::function<void()> step) {
  Lock lock(mutex_);
  steps_.push_back(std::move(step));
  const bool wasIdle = reached(queued_++);
  lock.unlock();
  if (wasIdle) post([this] { drain(); });
}

void Stream::drain() {
  Lock lock(mutex_);
  while (!steps_.empty()) {
    auto step = std::move(steps_.front());
    steps_.pop_front();
    lock.unlock();
    step();
    step = nullptr;
    lock.lock();
    ++ended_;
    progress_.notify_all();
  }
}

void addStreamFunctions(cu::Driver& table) {
  table.StreamCreate = [](cu::Stream* stream, unsigned) { return createHandle(stream, &Handles::streams); };
  table.EventCreate = [](cu::Event* event, unsigned) { return createHandle(event, &Handles::events); };
  table.EventRecord = recordEvent;
  table.EventQuery = queryEvent;
  table.StreamWaitEvent = [](cu::Stream stream, cu::Event event, unsigned) {
    if (Stream* other = from(event).stream) from(stream).queueWait(*other, from(event).position);
    return from(stream).context.status();
  };
  table.StreamSynchronize = [](cu::Stream stream) {
    from(stream).waitUntil(from(stream).position());
    return from(stream).context.status();
  };
}

}  // namespace uvec::emulator
