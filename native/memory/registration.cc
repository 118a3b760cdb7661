#include "memory/registration.h"

#include "platform/exit_guard.h"
#include "platform/futex.h"

namespace uvec {

bool Registration::pin() {
  const unsigned flags = cu::kRegisterPortable | cu::kRegisterDeviceMap;
  const ExitGuard exit(ExitGuard::kShort);
  makeCurrent(gpu.driver, gpu.context);
  return gpu.driver.MemHostRegister(toPointer(addresses.begin), addresses.size(), flags) == cu::kSuccess;
}

void Registration::settle(bool accepted) {
  retryAt_ = Clock::now() + std::chrono::seconds(10);
  state_ = static_cast<int>(accepted ? Pinning::Pinned : Pinning::Refused);
  wakeAll(state_);
}

Pinning Registration::awaitOutcome() {
  while (state() == Pinning::Busy) sleepOn(state_, static_cast<int>(Pinning::Busy));
  return state();
}

void Registration::unpin() {
  if (awaitOutcome() == Pinning::Refused) return;
  while (const int planners = planners_) sleepOn(planners_, planners, std::chrono::microseconds(100));
  waitFor(copies_.events, Clock::duration::max());
  makeCurrent(gpu.driver, gpu.context);
  gpu.driver.MemHostUnregister(toPointer(addresses.begin));
}

Pins::~Pins() {
  for (const RegistrationPtr& registration : list_) --registration->planners_;
}

void Pins::add(const RegistrationPtr& registration) {
  if (!list_.empty() && list_.back() == registration) return;
  list_.push_back(registration);
  ++registration->planners_;
}

void Pins::noteCopy(const EventPtr& event) {
  for (const RegistrationPtr& registration : list_) {
    Lock lock(registration->mutex_);
    registration->copies_.add(event);
  }
}

}  // namespace uvec
