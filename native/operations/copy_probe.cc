#include "operations/copy_probe.h"

#include "operations/staging.h"
#include "platform/error.h"

namespace uvec {

bool passesCopyProbe(Caller& caller, const Operand& onGpu) {
  EventPtr& probe = caller.copyProbes[onGpu.device];
  if (!probe) {
    const Range first = onGpu.parts()[0];
    Gpu* gpu = onGpu.mirror.allocation->memory().gpu;
    probe = Event::ofJob(Pool::Staging, [gpu, address = onGpu.mirror.address() + first.begin] {
      std::byte discarded;
      downloadNow(*gpu, &discarded, address, 1);
    });
    onGpu.vector->extents.update(first, [&](Range, Extent& extent) { extent.add({probe, onGpu.device, false}); });
    onGpu.vector->publish();
    addEvent(caller.blockers, probe);
    return false;
  }
  if (caller.blockOn(probe)) return false;
  if (const auto error = std::exchange(probe, nullptr)->error()) std::rethrow_exception(error);
  return true;
}

void copyWithRetries(Gpu* into, uint64_t target, Gpu* outOf, uint64_t source, size_t bytes) {
  constexpr int kAttempts = 3;
  for (int attempt = 1;; ++attempt) {
    try {
      return copyNow(into, target, outOf, source, bytes);
    } catch (const Error& error) {
      if (attempt == kAttempts || std::string_view(error.code) != "DRIVER") throw;
    }
  }
}

}  // namespace uvec
