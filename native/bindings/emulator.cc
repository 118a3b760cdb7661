// Bindings for the emulator's controls, and for running a user's `cpu` function on its memory or the host's.
#include "emulator/emulator.h"

#include "bindings/bind.h"
#include "bindings/shared_buffer.h"
#include "driver/libcuda.h"
#include "operations/peer_test.h"

namespace uvec {
namespace {

int ordinalOf(int device) {
  if (!isEmulated(device)) fail("DEVICE", deviceName(device), " is not emulated. Use emu:0 to emu:3.");
  return device - kFirstEmulated;
}

using Setting = std::optional<double>;

void configure(Session&, DeviceNumber device, Setting memoryBytes, Setting addressBytes, Setting copyDelayMs,
               Setting kernelDelayMs, Setting dropsPeerCopies, Setting exportsMemory) {
  const auto size = [](Setting given) { return given ? std::optional(toSize(*given)) : std::nullopt; };
  const auto flag = [](Setting given) { return given ? std::optional(*given != 0) : std::nullopt; };
  emulator::configure(ordinalOf(device), {size(memoryBytes), size(addressBytes), copyDelayMs, kernelDelayMs,
                                          flag(dropsPeerCopies), flag(exportsMemory)});
  if (dropsPeerCopies) forgetPeerTests();
}

void failNextRemap(Session&) { failNextPageMove(); }

void failNext(Session&, DeviceNumber device, size_t fault, size_t after) {
  if (fault >= emulator::kFaultKinds) fail("ARGUMENT", "no such fault.");
  emulator::failNext(ordinalOf(device), static_cast<emulator::Fault>(fault), after);
}

// With `unnoticed`, the library learns of the loss as it does of a real one: from a later call, or from its monitor.
void lose(Session&, DeviceNumber device, size_t error, bool unnoticed) {
  emulator::lose(ordinalOf(device), static_cast<cu::Result>(error));
  if (unnoticed) return;
  if (Gpu* gpu = Gpu::ifStarted(device)) gpu->probe();
  recordLoss({device, concat(deviceName(device), " was lost before it was started.")});
}

Napi::Value toHandle(Session& session, const void* handle) { return Napi::BigInt::New(session.env, toAddress(handle)); }

Napi::Value enterNewContext(Session& session, DeviceNumber device) {
  const cu::Context context = emulator::createContext(ordinalOf(device));
  emulator::driver().CtxSetCurrent(context);
  return toHandle(session, context);
}

Napi::Value threadState(Session& session) {
  const cu::Driver& driver = emulator::driver();
  cu::Context context = nullptr;
  driver.CtxGetCurrent(&context);
  int mode = cu::kCaptureGlobal;
  driver.ThreadExchangeStreamCaptureMode(&mode);
  Napi::Object state = Napi::Object::New(session.env);
  state["context"] = toHandle(session, context);
  state["captureMode"] = mode == cu::kCaptureGlobal ? "global" : "relaxed";
  driver.ThreadExchangeStreamCaptureMode(&mode);
  return state;
}

Napi::Value beginCapture(Session& session, DeviceNumber device) {
  return toHandle(session, emulator::beginCapture(ordinalOf(device)));
}

bool endCapture(Session&, Napi::Value stream) {
  return emulator::endCapture(toPointer<CUstream_st>(toDeviceAddress(stream)));
}

void upload(Session&, Napi::Value target, Napi::Value source, size_t bytes, Napi::Value stream) {
  const auto pages = HostBlock::pagesAt(toDeviceAddress(source), bytes);
  if (!pages) fail("RANGE", "the source is not within memory that uvec holds on cpu.");
  const cu::Result result = emulator::upload(toDeviceAddress(target), toDeviceAddress(source), bytes,
                                             toPointer<CUstream_st>(toDeviceAddress(stream)));
  if (result != cu::kSuccess) fail("DRIVER", "the copy failed with ", errorName(emulator::driver(), result), ".");
}

void reset(Session&, DeviceNumber device) {
  emulator::reset(ordinalOf(device));
  Gpu::forgetIfLost(device);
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
  exports.add<configure>("emulator", "configureEmulator");
  exports.add<failNext>("emulator", "failNext");
  exports.add<failNextRemap>("emulator", "failNextRemap");
  exports.add<lose>("emulator", "lose");
  exports.add<reset>("emulator", "reset");
  exports.add<enterNewContext>("emulator", "enterNewContext");
  exports.add<threadState>("emulator", "threadState");
  exports.add<beginCapture>("emulator", "beginCapture");
  exports.add<endCapture>("emulator", "endCapture");
  exports.add<upload>("emulator", "upload");
  exports.add<bufferAt>("emulator", "bufferAt");
}

}  // namespace uvec
