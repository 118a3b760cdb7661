// What the addon keeps for one JavaScript thread.
#pragma once

#include <deque>

#include "device/gpu.h"

namespace uvec {

// No operation waits for long. One that cannot go on changes nothing, says why, and is called again.
enum class Status {
  Done,
  Stale,  // an operand is not valid on the device, and has to be copied there first
  Busy,   // the caller's `blockers` have to end first
};

// A kernel, or a copy between two devices, for those who want to see them.
struct Activity {
  enum class Kind { Kernel, LazyCopy, Copy };

  Kind kind = Kind::Kernel;
  size_t vectorId = 0;
  Range range{};
  size_t bytes = 0, parts = 1;
  int from = kHost, to = kHost;
  Clock::time_point queuedAt{}, notedAt{};
  EventPtr begun{}, ended{};  // either may be null; with no end, it was over when it was noted
};

class Caller : Immovable {
 public:
  ~Caller();

  // Null, and the caller is blocked, while the GPU starts.
  Gpu* use(int device) { return Gpu::use(device, blockers); }
  // The same, for a caller that binds the GPU later.
  Gpu* find(int device) {
    Gpu* gpu = Gpu::ifStarted(device);
    return gpu && !gpu->lost() ? gpu : use(device);
  }

  // This thread's compute stream.
  Stream& stream(Gpu& gpu);
  // The same, for other libraries, which may queue work on it from now on. The GPU's context stays current until
  // `restoreContext`.
  Stream& lendStream(Gpu& gpu);
  // Makes the context current that was so before `lendStream`, unless the program has chosen another since.
  void restoreContext(int device);
  // This thread's compute stream, if it exists and has never been lent. Otherwise null.
  Stream* privateStream(const Gpu& gpu) const;

  // Blocks the caller if `event` has not ended.
  bool blockOn(const EventPtr& event);

  // Notes work for `blockOnQueued`.
  void queued(int device, const EventPtr& event);
  // Blocks the caller on all that it has queued on a device, other libraries' work on its stream included.
  Status blockOnQueued(int device);

  // Notes a job on raw addresses. No vector knows of it, so only the thread's leases keep others from that memory.
  void queuedUnderLeases(const EventPtr& job);
  void awaitJobsUnderLeases();

  // What the present call has found in its way. Each call from JavaScript starts with none.
  Events blockers;
  std::array<EventPtr, kDeviceCount> copyProbes;  // see operations/copy_probe.h
  bool collectsActivities = false;
  std::deque<Activity> activities;
  // The bytes in vectors that this thread made, which its garbage collector is told of.
  const std::shared_ptr<std::atomic<int64_t>> charge = std::make_shared<std::atomic<int64_t>>();

 private:
  std::array<Stream*, kDeviceCount> streams_{};
  DeviceMask lent_ = 0;
  // The leases that keep a context current, oldest first, and the context that was current before the first of them.
  struct ContextLoans {
    std::vector<Gpu*> gpus;
    cu::Context before = nullptr;
  };
  std::array<ContextLoans, Gpu::kDriverCount> contextLoans_;
  std::array<Events, kDeviceCount> queued_;
  Events underLeases_;
};

}  // namespace uvec
