// The built-in kernels on a GPU. A GPU loads those of core.cu as it starts. Every other kernel becomes a module of its
// own when it is first used, since the driver compiles all that a module has.
#pragma once

#include <map>

#include "device/caller.h"

namespace uvec {

class Module {
 public:
  // Blocks until the running kernels have ended, as all loading does.
  static Module loadCore(Gpu& gpu);
  // The module that has this kernel, whose name must last. Null, and the caller is blocked, while it loads.
  static const Module* with(std::string_view kernel, Caller& caller, Gpu& gpu);

  // A kernel that has no CUDA form, and so runs only on an emulated GPU.
  static cu::Function hostFunction(const HostKernel& kernel, Gpu& gpu);

  cu::Function function(std::string_view name) const;

 private:
  static Module load(Gpu& gpu, const std::string& ptx);

  std::map<std::string, cu::Function, std::less<>> functions_;
};

}  // namespace uvec
