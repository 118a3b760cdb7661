// What the emulator's parts share. Contexts, streams and events are never destroyed: the layer above pools them.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <shared_mutex>

#include "emulator/emulator.h"
#include "platform/range_set.h"

namespace uvec::emulator {

struct ComingFaults {
  size_t count;
  size_t after;  // this many calls that succeed
};

struct Settings {
  size_t memoryBytes = 8 * GiB;
  size_t addressBytes = Pages::kProcessAddresses;
  double copyDelayMs = 0;
  double kernelDelayMs = 0;
  bool dropsPeerCopies = false;
  bool exportsMemory = true;
  std::array<ComingFaults, kFaultKinds> faults{};
};

// One life of a device: from the start or a reset, until it is lost.
struct Context {
  explicit Context(int deviceOrdinal) : ordinal(deviceOrdinal) {}

  cu::Result status() const { return lostBy; }
  bool lost() const { return lostBy != cu::kSuccess; }

  // Returns null unless all of the addresses are in one allocation or reservation, and accessible.
  std::shared_ptr<Pages> memoryAt(uint64_t address, size_t bytes);

  const int ordinal;
  std::atomic<cu::Result> lostBy = cu::kSuccess;
  std::shared_mutex running;  // shared by work that touches memory, so that none does once it is lost

  std::mutex mutex;
  PageIndex allocations;
  RangeSet holes;  // reserved addresses that are not mapped, or have not been given access
  size_t reservedAddresses = 0;
  size_t usedBytes = 0;
  size_t physicalBytes = 0;  // the part of that which is in handles of virtual memory
};

class Stream {
 public:
  explicit Stream(Context& owner) : context(owner) {}

  // Runs `work` after everything queued before it and `delayMs` more, unless the context is lost by then.
  void queue(double delayMs, std::function<void()> work);
  // As `queue` with no delay, but at once if the stream is idle.
  void queueOrRun(std::function<void()> work);
  void queueWait(Stream& other, uint64_t position);

  // A position counts queued steps; the stream has reached it when that many have ended.
  uint64_t position();
  bool reached(uint64_t position) const { return ended_ >= position; }
  void waitUntil(uint64_t position);

  // Ends the delays of the work that is queued now.
  void hurry();

  Context& context;

 private:
  struct Step {
    std::function<void()> work;
    double delayMs = 0;
    Stream* awaited = nullptr;
    uint64_t awaitedPosition = 0;
  };

  void push(Step step);
  // Runs steps until one has to wait. No thread is held while it does, so any number of streams share a few.
  void drain();
  void drainLater();
  // Drains, unless that has been done for this delay already.
  void endDelay(uint64_t position);
  // Has `follower` drained once this stream has reached the position. False if it has already.
  bool addFollower(Stream& follower, uint64_t position);

  std::mutex mutex_;
  std::condition_variable progress_;
  std::deque<Step> steps_;
  std::multimap<uint64_t, Stream*> followers_;
  std::optional<uint64_t> delayedAt_;  // the position of the step whose delay is running
  uint64_t queued_ = 0;
  std::atomic<uint64_t> ended_ = 0;
};

struct Event {
  Context& context;
  std::atomic<Stream*> stream = nullptr;
  std::atomic<uint64_t> position = 0;
};

inline Context& from(cu::Context handle) { return *reinterpret_cast<Context*>(handle); }
inline Context& from(cu::Pool handle) { return *reinterpret_cast<Context*>(handle); }
inline Stream& from(cu::Stream handle) { return *reinterpret_cast<Stream*>(handle); }
inline Event& from(cu::Event handle) { return *reinterpret_cast<Event*>(handle); }

cu::Result answer(auto* out, auto value) {
  *out = value;
  return cu::kSuccess;
}

Context& primaryContext(int ordinal);
Context*& currentContext();
Stream& createStream(Context& context);
void hurryStreams(int ordinal);
// Users pass raw stream handles, so a handle is looked up before it is followed.
bool isStream(cu::Stream handle);
// The error for a call that needs a current context, and one that is `needed` if that is given.
cu::Result checkCurrent(const Context* needed = nullptr);
// Checks a call that the driver forbids during a capture in the global mode. It is refused, and invalidates every such
// capture, unless the thread is in the relaxed mode.
cu::Result checkNoCapture();
// Invalidates the capture of a stream that is being captured, as any use of it by uvec would corrupt it.
cu::Result checkNotCaptured(const Stream& stream);

Settings settings(int ordinal);
// The delay of a copy, which is none under a SelfTest.
double copyDelayMs(int ordinal);
// Uses up one injected fault of this kind, if there is any.
bool takeFault(int ordinal, Fault fault);

void addDeviceFunctions(cu::Driver& table);
void addCaptureFunctions(cu::Driver& table);
void addStreamFunctions(cu::Driver& table);
void addMemoryFunctions(cu::Driver& table);
void addVirtualMemoryFunctions(cu::Driver& table);
void addKernelFunctions(cu::Driver& table);

}  // namespace uvec::emulator
