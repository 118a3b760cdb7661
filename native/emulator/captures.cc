// Another library's stream captures, and the rules that they impose on everybody else.
#include <utility>

#include "emulator/state.h"

namespace uvec::emulator {
namespace {

struct Captures {
  std::mutex mutex;
  std::map<const Stream*, bool> isValid;
  std::atomic<size_t> count = 0;  // spares the mutex while there is none
};

thread_local int captureMode = cu::kCaptureGlobal;

}  // namespace

cu::Stream beginCapture(int ordinal) {
  Stream& stream = createStream(primaryContext(ordinal));
  const Locked<Captures> captures;
  captures->isValid[&stream] = true;
  ++captures->count;
  return reinterpret_cast<cu::Stream>(&stream);
}

bool endCapture(cu::Stream stream) {
  const Locked<Captures> captures;
  const auto ended = captures->isValid.extract(reinterpret_cast<const Stream*>(stream));
  captures->count = captures->isValid.size();
  return ended && ended.mapped();
}

cu::Result checkNoCapture() {
  auto& captures = immortal<Captures>();
  if (captures.count == 0 || captureMode == cu::kCaptureRelaxed) return cu::kSuccess;
  Lock lock(captures.mutex);
  for (auto& [stream, valid] : captures.isValid) valid = false;
  return cu::kCaptureUnsupported;
}

cu::Result checkNotCaptured(const Stream& stream) {
  auto& captures = immortal<Captures>();
  if (captures.count == 0) return cu::kSuccess;
  Lock lock(captures.mutex);
  const auto found = captures.isValid.find(&stream);
  if (found == captures.isValid.end()) return cu::kSuccess;
  found->second = false;
  return cu::kCaptureUnsupported;
}

void addCaptureFunctions(cu::Driver& table) {
  table.ThreadExchangeStreamCaptureMode = [](int* mode) { return answer(mode, std::exchange(captureMode, *mode)); };
  table.StreamIsCapturing = [](cu::Stream stream, int* status) {
    if (stream && !isStream(stream)) return cu::kInvalidHandle;
    const Locked<Captures> captures;
    return answer(status, captures->isValid.contains(reinterpret_cast<const Stream*>(stream)) ? cu::kCapturing
                                                                                              : cu::kNotCapturing);
  };
}

}  // namespace uvec::emulator
