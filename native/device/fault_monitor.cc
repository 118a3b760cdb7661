#include "device/fault_monitor.h"

#include "device/gpu.h"
#include "platform/futex.h"
#include "platform/process.h"

namespace uvec {
namespace {

struct FaultMonitor {
  void run() {
    for (;;) {
      sleepFor(std::chrono::milliseconds(50));
      probing = true;
      for (int device = kFirstEmulated; device < kDeviceCount && !exiting; ++device) {
        Gpu* gpu = Gpu::ifStarted(device);
        if (gpu && !gpu->lost()) gpu->probe();
      }
      probing = false;
    }
  }

  // The driver must not be torn down under a probe.
  void stop() {
    exiting = true;
    for (int ms = 0; probing && ms < 500; ++ms) sleepFor(std::chrono::milliseconds(1));
  }

  std::atomic<bool> running = false, probing = false, exiting = false;
};

}  // namespace

void monitorFaults() {
  auto& monitor = immortal<FaultMonitor>();
  // Exit handlers run newest first, so this one comes before those that the GPU's start has just registered.
  callAtExit([] { immortal<FaultMonitor>().stop(); });
  if (monitor.running.exchange(true)) return;
  try {
    startThread([&monitor] { monitor.run(); });
  } catch (const std::system_error&) {
    monitor.running = false;  // a fault then shows at the next call that uses the GPU
  }
}

}  // namespace uvec
