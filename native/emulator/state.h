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

namespace uvec::emulator {

struct ComingFaults {
  size_t count;
  size_t after;  // this many calls that succeed
};

struct Settings {
  size_t memoryBytes = 8 * GiB;
  double copyDelayMs = 0;
  double kernelDelayMs = 0;
  std::array<ComingFaults, kFaultKinds> faults{};
};

// One life of a device: from the start or a reset, until it is lost.
struct Context {
  explicit Context(int deviceOrdinal) : ordinal(deviceOrdinal) {}

  cu::Result status() const { return lost ? cu::kIllegalAddress : cu::kSuccess; }

  const int ordinal;
  std::atomic<bool> lost = false;
  std::shared_mutex running;  // shared by work that touches memory, so that none does once `lost` is set

  std::mutex mutex;
  PageIndex allocations;
  size_t usedBytes = 0;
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

  Context& context;

 private:
  void push(std::function<void()> step);
  void drain();

  std::mutex mutex_;
  std::condition_variable progress_;
  std::deque<std::function<void()>> steps_;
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
// The error for a call that needs a current context, and one that is `needed` if that is given.
cu::Result checkCurrent(const Context* needed = nullptr);
Settings settings(int ordinal);
// Uses up one injected fault of this kind, if there is any.
bool takeFault(int ordinal, Fault fault);

void addDeviceFunctions(cu::Driver& table);
void addStreamFunctions(cu::Driver& table);
void addMemoryFunctions(cu::Driver& table);
void addKernelFunctions(cu::Driver& table);

}  // namespace uvec::emulator
