// What the addon keeps for one JavaScript thread.
#pragma once

#include <deque>
#include <unordered_map>

#include "device/gpu.h"
#include "kernels/host_kernel.h"

namespace uvec {

// No operation waits for long. One that cannot go on changes nothing, says why, and is called again.
enum class Status {
  Done,
  Stale,  // an operand is not valid on the device, and has to be copied there first
  Busy,   // the caller's `blockers` have to end first
};

// A kernel, or a copy between two devices, as traces and diagnostics channels report it.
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

// Events that may not have ended. Adding one takes constant time on average, however many there are.
class PendingEvents {
 public:
  void add(const EventPtr& event);
  Events events;

 private:
  size_t pruneAt_ = 8;
};

class GeneratedKernel;

class Caller : Immovable {
 public:
  virtual ~Caller();

  // Whether `terminate()` is waiting for the present call to return.
  virtual bool isBeingTerminated() const { return false; }

  // Returns null, and the caller is blocked, while the GPU starts.
  Gpu* use(int device) { return Gpu::use(device, blockers); }
  // As `use`, but it leaves binding the GPU's context to the caller.
  Gpu* find(int device) {
    Gpu* gpu = Gpu::ifStarted(device);
    return gpu && !gpu->lost() ? gpu : use(device);
  }

  // This thread's compute stream: the selected one if that is on this GPU, else its default. `operands` is a hash of
  // those of the launch that is to be queued, if that may defer its event.
  Stream& stream(Gpu& gpu, uint64_t operands = 0);
  // Lends that stream to other libraries, which may queue work on it from now on. The GPU's context stays current until
  // `restoreContext`.
  Stream& lendStream(Gpu& gpu);
  // Makes the context current that was so before `lendStream`, unless the program has chosen another since.
  void restoreContext(int device);
  // This thread's compute stream, if it exists and has never been lent. Otherwise null.
  Stream* privateStream(Gpu& gpu);

  // The streams that the program has made, by a number that is not 0. One on the host has no GPU.
  size_t addStream(Gpu* gpu, Stream::Priority priority);
  void removeStream(size_t number);
  // Has the calls that follow use that stream, or with 0 the default.
  void selectStream(size_t number);

  // Blocks the caller if `event` has not ended.
  bool blockOn(const EventPtr& event);

  // Notes work for `blockOnQueued`.
  void queued(int device, const EventPtr& event);
  // Blocks the caller on all that it has queued on a device, or only on the selected stream's part of that. Other
  // libraries' work on its streams is included.
  Status blockOnQueued(int device);

  // Notes a job on raw addresses. No vector knows of it, so only the thread's leases keep others from that memory.
  void queuedUnderLeases(const EventPtr& job);
  void awaitJobsUnderLeases();

  // What the present call has found in its way. Each call from JavaScript starts with none.
  Events blockers;
  std::array<EventPtr, kDeviceCount> copyProbes;  // see passesCopyProbe
  // The compiled kernels that this thread has loaded for the host and the emulator, by their ids.
  std::unordered_map<size_t, std::shared_ptr<HostKernel>> programs;
  // The kernels that it has generated for GPUs. Their ids are from the same count.
  std::unordered_map<size_t, std::shared_ptr<GeneratedKernel>> generated;
  // When the programs that it has queued are to stop, which is set as the thread ends. The main thread has none.
  std::shared_ptr<std::atomic<Clock::time_point>> stopTime;
  bool collectsActivities = false;
  std::deque<Activity> activities;
  // The bytes in vectors that this thread made, which its garbage collector is told of.
  const std::shared_ptr<std::atomic<int64_t>> charge = std::make_shared<std::atomic<int64_t>>();

 private:
  struct OwnStream {
    Stream* stream;
    PendingEvents queued{};
  };
  Stream* currentStream(const Gpu& gpu) const;

  std::array<Stream*, kDeviceCount> streams_{};
  std::unordered_map<size_t, OwnStream> ownStreams_;
  size_t lastStreamNumber_ = 0;
  OwnStream* selected_ = nullptr;
  // The leases that keep a context current, oldest first, and the context that was current before the first of them.
  struct ContextLoans {
    std::vector<Gpu*> gpus;
    cu::Context before = nullptr;
  };
  std::array<ContextLoans, Gpu::kDriverCount> contextLoans_;
  std::array<PendingEvents, kDeviceCount> queued_;
  PendingEvents underLeases_;
};

}  // namespace uvec
