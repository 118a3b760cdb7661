// A non-blocking CUDA stream, which knows how far it has come. Streams are pooled and never destroyed, so an
// event may point to its stream whatever became of the thread that used it.
#pragma once

#include <array>

#include "device/event.h"

namespace uvec {

class Stream : Immovable {
 public:
  enum class Priority { Normal, High };

  explicit Stream(Gpu& owner, Priority ofKernels = Priority::Normal);

  // An event for all that has been queued so far. It stands for `launches` in the backlog.
  EventPtr record(size_t launches = 1);
  // The same after a launch on the same operands as the one before it. Whoever waits for either has to wait for both,
  // so a run of such launches shares one event. The driver records that only once somebody needs it, or at `flush`.
  EventPtr recordDeferred();
  // Has the driver record the deferred event, if there is one. Call it before queuing any other work.
  cu::Result flush();
  // Makes later work wait for an event of the same GPU.
  void wait(const Event& event);
  // Makes later work wait for what another library has queued on a stream of its own, and gives an event for that.
  EventPtr follow(cu::Stream foreign);

  // The latest event, or null. The library records one after all that it queues.
  EventPtr last();
  bool idle();
  // An event to wait for before queuing more, or null. The driver would block the thread at about 1,000 launches.
  // Call this only for a compute stream, on the one thread that records on it.
  EventPtr backlog();

  bool passed(uint64_t sequence) const { return passed_ >= sequence; }
  void markPassed(uint64_t sequence);
  void recycle(cu::Event event);

  Gpu& gpu;
  const Priority priority;
  cu::Stream handle = nullptr;
  // Only the thread that has borrowed the stream uses these two.
  bool isLent = false;        // other libraries may queue work on it
  uint64_t lastOperands = 0;  // a hash of those of the last launch, or 0 if other work has followed it

 private:
  static constexpr uint64_t kCheckpointEvery = 64;

  cu::Event takeEvent();
  cu::Result flushLocked();
  void count(const EventPtr& event, size_t launches);

  std::mutex mutex_;
  uint64_t recorded_ = 0;
  EventPtr last_;
  std::atomic<bool> isLastDeferred_ = false;
  std::array<EventPtr, 5> checkpoints_;
  std::atomic<uint64_t> passed_ = 0;

  std::mutex spareMutex_;
  std::vector<cu::Event> spareEvents_;
};

}  // namespace uvec
