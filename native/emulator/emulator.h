// Emulated GPUs behind the driver table. They have their own memory, which they hand out dirty, and streams that
// really run later on other threads, and they refuse what the driver refuses. `ordinal` is the N of emu:N.
#pragma once

#include <memory>
#include <optional>

#include "common/pages.h"
#include "driver/api.h"

namespace uvec::emulator {

enum class Fault { Alloc, Copy, Launch, Pin };
constexpr int kFaultKinds = 4;

const cu::Driver& driver();

// Settings that are left out stay as they are.
void configure(int ordinal, std::optional<size_t> memoryBytes, std::optional<double> copyDelayMs,
               std::optional<double> kernelDelayMs);
void failNext(int ordinal, Fault fault, size_t after);
// Spoils the device's context as a faulting kernel does. Queued work never runs.
void lose(int ordinal);
// Restores the default settings, and gives a lost device a new context.
void reset(int ordinal);

// What a launch would return now. A user's `cpu` function stands in for the kernel, so none reaches the table.
cu::Result admitLaunch(int ordinal);

// The allocation that holds these device addresses, or null.
std::shared_ptr<Pages> memoryAt(int ordinal, uint64_t address, size_t bytes);

}  // namespace uvec::emulator
