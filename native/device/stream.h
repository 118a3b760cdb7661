// A non-blocking CUDA stream, which knows how far it has come. Streams are pooled and never destroyed, so an
// event may point to its stream whatever became of the thread that used it.
#pragma once

#include <array>

#include "device/event.h"

namespace uvec {

class Stream : Immovable {
 public:
  explicit Stream(Gpu& owner);

  // An event for all that has been queued so far.
  EventPtr record();
  // Makes later work wait for an event of the same GPU.
  void wait(const Event& event);
  // Makes later work wait for what another library has queued on a stream of its own, and gives an event for that.
  EventPtr follow(cu::Stream foreign);

  // The latest event, or null. The library records one after all that it queues.
  EventPtr last();
  bool idle();
  // An event to wait for before queuing more, or null. The driver would block the thread at about 1,000 launches.
  // Only for a compute stream, on the one thread that records on it.
  EventPtr backlog();

  bool passed(uint64_t sequence) const { return passed_ >= sequence; }
  void markPassed(uint64_t sequence);
  void recycle(cu::Event event);

  Gpu& gpu;
  cu::Stream handle = nullptr;

 private:
  static constexpr uint64_t kCheckpointEvery = 64;

  cu::Event takeEvent();

  std::mutex mutex_;
  uint64_t recorded_ = 0;
  EventPtr last_;
  std::array<EventPtr, 5> checkpoints_;
  std::atomic<uint64_t> passed_ = 0;

  std::mutex spareMutex_;
  std::vector<cu::Event> spareEvents_;
};

}  // namespace uvec
