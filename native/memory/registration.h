// A range of host memory that is registered with a driver, or about to be. One copy of the driver's must lie in one
// registration, or touch none.
#pragma once

#include "device/caller.h"

namespace uvec {

enum class Pinning { Busy, Pinned, Refused };

class Registration : Immovable {
 public:
  Registration(Gpu& through, Range range) : gpu(through), addresses(range) {}

  // Asks the driver. `settle` then tells the waiting threads its answer.
  bool pin();
  void settle(bool accepted);
  // Waits for the copies that rely on it. The driver then waits for every running kernel.
  void unpin();

  Pinning state() const { return static_cast<Pinning>(state_.load()); }
  // Blocks while it is Busy.
  Pinning awaitOutcome();
  bool isDueForRetry() const { return state() == Pinning::Refused && Clock::now() >= retryAt_; }

  Gpu& gpu;  // it serves all GPUs of that driver
  const Range addresses;
  EventPtr job;  // that pins it, if any does

 private:
  friend class Pins;

  std::atomic<int> state_ = static_cast<int>(Pinning::Busy);
  Clock::time_point retryAt_;
  std::atomic<int> planners_ = 0;  // the Pins that hold it
  std::mutex mutex_;
  PendingEvents copies_;
};

using RegistrationPtr = std::shared_ptr<Registration>;

// The registrations that a copy is being planned on. None is unpinned while this lives, or before the copy has ended.
class Pins : Immovable {
 public:
  ~Pins();

  // In ascending order. The same one again is ignored.
  void add(const RegistrationPtr& registration);
  void noteCopy(const EventPtr& event);

  const std::vector<RegistrationPtr>& list() const { return list_; }

 private:
  std::vector<RegistrationPtr> list_;
};

}  // namespace uvec
