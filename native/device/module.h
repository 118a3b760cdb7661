// The built-in kernels on a GPU. Each file in native/kernels/generated is one module. A GPU loads the core module as it
// starts, and each other one when one of its kernels is first used.
#pragma once

#include <map>

#include "device/caller.h"

namespace uvec {

class Module {
 public:
  // Blocks until the running kernels have ended, as all loading does.
  static Module loadCore(Gpu& gpu);
  // The module that has this kernel. Null, and the caller is blocked, while it loads.
  static const Module* with(std::string_view kernel, Caller& caller, Gpu& gpu);

  // A kernel that has no CUDA form, and so runs only on an emulated GPU.
  static cu::Function hostFunction(const HostKernel& kernel, Gpu& gpu);

  cu::Function function(std::string_view name) const;

 private:
  static Module load(Gpu& gpu, const char* const& ptx);

  std::map<std::string, cu::Function, std::less<>> functions_;
};

}  // namespace uvec
