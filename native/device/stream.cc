#include "device/stream.h"

#include "device/gpu.h"

namespace uvec {

Stream::Stream(Gpu& owner) : gpu(owner) {
  gpu.check(gpu.driver.StreamCreate(&handle, cu::kStreamNonBlocking), "creating a stream");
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

EventPtr Stream::record() {
  const cu::Event taken = takeEvent();
  Lock lock(mutex_);
  auto event = std::make_shared<Event>(*this, taken, recorded_ + 1);
  gpu.check(gpu.driver.EventRecord(taken, handle), "recording an event");
  if (++recorded_ % kCheckpointEvery == 0) checkpoints_[recorded_ / kCheckpointEvery % checkpoints_.size()] = event;
  last_ = event;
  return event;
}

void Stream::wait(const Event& event) {
  if (event.stream() != this) gpu.check(gpu.driver.StreamWaitEvent(handle, event.handle(), 0), "ordering work");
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
  Lock lock(mutex_);
  return !last_ || last_->ended();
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
