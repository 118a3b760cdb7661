#include "device/stream.h"

#include <utility>

#include "device/gpu.h"

namespace uvec {

Stream::Stream(Gpu& owner, Priority ofKernels) : gpu(owner), priority(ofKernels) {
  constexpr int kHighest = -100;  // the driver clamps it to what the GPU has
  gpu.check(
      gpu.driver.StreamCreateWithPriority(&handle, cu::kStreamNonBlocking, priority == Priority::High ? kHighest : 0),
      "creating a stream");
}

cu::Event Stream::takeEvent() {
  cu::Event event = nullptr;
  if (Lock lock(spareMutex_); !spareEvents_.empty()) {
    event = spareEvents_.back();
    spareEvents_.pop_back();
    return event;
  }
  const cu::Result result = gpu.driver.EventCreate(&event, cu::kEventDisableTiming);
  if (result != cu::kSuccess) gpu.driver.StreamSynchronize(handle);  // nothing else will guard the queued work
  gpu.check(result, "creating an event");
  return event;
}

void Stream::recycle(cu::Event event) {
  Lock lock(spareMutex_);
  spareEvents_.push_back(event);
}

void Stream::count(const EventPtr& event, size_t launches) {
  // Two events may always be pending, however many launches each stands for.
  const uint64_t before = std::exchange(recorded_, recorded_ + std::clamp<size_t>(launches, 1, 2 * kCheckpointEvery));
  for (uint64_t at = before / kCheckpointEvery + 1; at <= recorded_ / kCheckpointEvery; ++at) {
    checkpoints_[at % checkpoints_.size()] = event;
  }
}

EventPtr Stream::record(size_t launches) {
  const cu::Event taken = takeEvent();
  Lock lock(mutex_);
  auto event = std::make_shared<Event>(*this, taken, recorded_ + 1);
  gpu.check(flushLocked(), "recording an event");
  gpu.check(gpu.driver.EventRecord(taken, handle), "recording an event");
  count(event, launches);
  return last_ = event;
}

EventPtr Stream::recordDeferred() {
  Lock lock(mutex_);
  if (!isLastDeferred_) {
    last_ = std::make_shared<Event>(*this, takeEvent(), recorded_ + 1);
    last_->isDeferred = isLastDeferred_ = true;
  }
  count(last_, 1);
  if (recorded_ % kCheckpointEvery == 0) flushLocked();  // if that fails, the next poll tries again
  return last_;
}

cu::Result Stream::flush() {
  if (!isLastDeferred_) return cu::kSuccess;
  Lock lock(mutex_);
  return flushLocked();
}

cu::Result Stream::flushLocked() {
  if (!isLastDeferred_) return cu::kSuccess;
  enterDriver(gpu.driver);
  cu::Result result = gpu.driver.EventRecord(last_->handle(), handle);
  if (result == cu::kInvalidContext && makeCurrent(gpu.driver, gpu.context) == cu::kSuccess) {
    result = gpu.driver.EventRecord(last_->handle(), handle);
  }
  if (result == cu::kSuccess) last_->isDeferred = isLastDeferred_ = false;
  return result;
}

void Stream::wait(const Event& event) {
  if (event.stream() == this) return;
  if (event.isDeferred) gpu.check(event.stream()->flush(), "ordering work");
  gpu.check(gpu.driver.StreamWaitEvent(handle, event.handle(), 0), "ordering work");
}

EventPtr Stream::follow(cu::Stream foreign) {
  const Event marker(*this, takeEvent(), 0);
  gpu.check(gpu.driver.EventRecord(marker.handle(), foreign), "recording an event on the given stream");
  gpu.check(gpu.driver.StreamWaitEvent(handle, marker.handle(), 0), "ordering work");
  return record();
}

EventPtr Stream::last() {
  Lock lock(mutex_);
  return last_;
}

bool Stream::idle() {
  const EventPtr latest = last();
  return !latest || latest->ended();
}

EventPtr Stream::backlog() {
  const EventPtr& oldest = checkpoints_[(recorded_ / kCheckpointEvery + 1) % checkpoints_.size()];
  return oldest && !oldest->ended() ? oldest : nullptr;
}

void Stream::markPassed(uint64_t sequence) {
  uint64_t current = passed_;
  while (current < sequence && !passed_.compare_exchange_weak(current, sequence)) {
  }
}

}  // namespace uvec
