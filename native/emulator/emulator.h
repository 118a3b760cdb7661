// Emulated GPUs behind the driver table. They have their own memory, which they hand out dirty, and streams that
// really run later on other threads, and they refuse what the driver refuses. `ordinal` is the N of emu:N.
#pragma once

#include <memory>
#include <optional>

#include "driver/api.h"
#include "platform/pages.h"

namespace uvec::emulator {

enum class Fault { Alloc, Copy, Launch, Pin, Query, Reserve, Map, Unmap };
constexpr int kFaultKinds = 8;

const cu::Driver& driver();

// What is left out stays as it is.
struct Changes {
  std::optional<size_t> memoryBytes, addressBytes;
  std::optional<double> copyDelayMs, kernelDelayMs;
  std::optional<bool> dropsPeerCopies, exportsMemory;
};

void configure(int ordinal, const Changes& changes);
void failNext(int ordinal, Fault fault, size_t after);
// Spoils the device's context as a faulting kernel does. Queued work never runs.
void lose(int ordinal, cu::Result error);
// Restores the default settings, also for work that is queued, and gives a lost device a new context.
void reset(int ordinal);

// How many addresses can be reserved on the device in all.
size_t addressBytes(int ordinal);

// The allocation or reservation that holds these device addresses. Null also if any of them is not mapped.
std::shared_ptr<Pages> memoryAt(int ordinal, uint64_t address, size_t bytes);

// While it lives, this thread's calls meet no injected fault or delay. Those are meant for the program's own work.
class SelfTest : Immovable {
 public:
  SelfTest();
  ~SelfTest();
};

// What another CUDA library might do. A capture is in the global mode, on a new stream; ending it tells whether it
// is still valid.
cu::Context createContext(int ordinal);
cu::Stream beginCapture(int ordinal);
bool endCapture(cu::Stream stream);
// It returns once the copy is over.
cu::Result upload(uint64_t target, uint64_t source, size_t bytes, cu::Stream stream);

}  // namespace uvec::emulator
