// The kernels that uvec/ops generates. Unlike users' kernels they are not kept for good, since a program may make new
// ones without end. Threads that have generated the same code share its module.
#pragma once

#include "device/kernel.h"

namespace uvec {

// One thread's hold on such a kernel. A module is unloaded when its last holder has gone, and its launches have ended.
class GeneratedKernel : Immovable {
 public:
  explicit GeneratedKernel(KernelCode code) : code_(std::move(code)) {}
  ~GeneratedKernel();

  // Null, and the caller is blocked, while the code is being loaded. After an error the next call tries again.
  const Kernel* on(Caller& caller, Gpu& gpu);
  void noteLaunch(const EventPtr& event) { addEvent(launches_, event); }

  // How many modules of such kernels are loaded in the process.
  static size_t loadedCount();

  struct Loading;

 private:
  const KernelCode code_;
  std::array<std::shared_ptr<Loading>, kDeviceCount> loadings_;
  Events launches_;
};

}  // namespace uvec
