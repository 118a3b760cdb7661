// Bindings for the emulator's controls, and for running a user's `cpu` function on its memory or the host's.
#include "emulator/emulator.h"

#include "bindings/bind.h"
#include "bindings/shared_buffer.h"

namespace uvec {
namespace {

int ordinalOf(int device) {
  if (!isEmulated(device)) fail("DEVICE", deviceName(device), " is not emulated. Use emu:0 to emu:3.");
  return device - kFirstEmulated;
}

using Setting = std::optional<double>;

void configure(Session&, DeviceNumber device, Setting memoryBytes, Setting copyDelayMs, Setting kernelDelayMs) {
  const auto bytes = memoryBytes ? std::optional(toSize(*memoryBytes)) : std::nullopt;
  emulator::configure(ordinalOf(device), bytes, copyDelayMs, kernelDelayMs);
}

void failNext(Session&, DeviceNumber device, size_t fault, size_t after) {
  if (fault >= emulator::kFaultKinds) fail("ARGUMENT", "no such fault.");
  emulator::failNext(ordinalOf(device), static_cast<emulator::Fault>(fault), after);
}

void lose(Session&, DeviceNumber device) {
  emulator::lose(ordinalOf(device));
  if (Gpu* gpu = Gpu::ifStarted(device)) gpu->probe();
}

void reset(Session&, DeviceNumber device) {
  emulator::reset(ordinalOf(device));
  Gpu::forgetIfLost(device);
}

// What comes before a `cpu` function in the place of a launch: the stream drains, and an injected fault strikes.
Status admitLaunch(Session& session, DeviceNumber device) {
  const int ordinal = ordinalOf(device);
  Gpu* gpu = session.use(device);
  if (!gpu || session.blockOn(session.stream(*gpu).record())) return Status::Busy;
  gpu->check(emulator::admitLaunch(ordinal), "a launch");
  return Status::Done;
}

// Null if the addresses are not in one allocation. The result is the offset in the buffer.
Napi::Value bufferAt(Session& session, DeviceNumber device, Napi::Value address, size_t bytes, Numbers results) {
  const uint64_t start = toDeviceAddress(address);
  const auto pages =
      device == kHost ? HostBlock::pagesAt(start, bytes) : emulator::memoryAt(ordinalOf(device), start, bytes);
  if (!pages) return session.env.Null();
  setResults(results, {start - toAddress(pages->data())});
  return sharedBufferOver(session.env, pages);
}

}  // namespace

void exportEmulator(Exports& exports) {
  exports.add<configure>("configureEmulator");
  exports.add<failNext>("failNext");
  exports.add<lose>("lose");
  exports.add<reset>("reset");
  exports.operation<admitLaunch>("admitLaunch");
  exports.add<bufferAt>("bufferAt");
}

}  // namespace uvec
