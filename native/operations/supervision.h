// What stops a compiled kernel on the host or the emulator: the end of the thread that launched it.
#pragma once

#include "kernels/host_kernel.h"
#include "platform/error.h"
#include "residency/work.h"

namespace uvec {

// For kernels that run within the call. `terminate()` takes effect only when that returns.
class InCall final : public Supervisor {
 public:
  explicit InCall(const Caller& caller) : caller_(caller) {}
  bool mustStop() override { return caller_.isBeingTerminated(); }

 private:
  const Caller& caller_;
};

// For kernels that are queued. If they are stopped, what they were to write is poisoned.
class Queued final : public Supervisor {
 public:
  Queued(const Caller& caller, const std::vector<Operand>& operands) : stopTime_(caller.stopTime) {
    for (const Operand& operand : operands) {
      if (operand.mode != Mode::Read) written_.emplace_back(operand.vector, operand.range);
    }
  }

  bool mustStop() override { return Clock::now() > stopTime_->load(); }

  void onStopped() override {
    for (const auto& [weak, range] : written_) {
      const VectorPtr vector = weak.lock();
      if (!vector) continue;
      try {
        const VectorLock lock = vector->lock();
        vector->setPoisoned(range.upTo(vector->length()), true);
      } catch (const Error&) {
        // It has been disposed.
      }
    }
  }

 private:
  std::shared_ptr<const std::atomic<Clock::time_point>> stopTime_;
  std::vector<std::pair<std::weak_ptr<Vector>, Range>> written_;
};

}  // namespace uvec
