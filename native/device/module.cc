#include "device/module.h"

#include "device/built_in_ptx.h"
#include "device/load_cache.h"
#include "platform/error.h"
#include "platform/exit_guard.h"

namespace uvec {

Module Module::loadCore(Gpu& gpu) { return load(gpu, std::string(ptxOfBuiltIn("uvec_fill").file)); }

const Module* Module::with(std::string_view kernel, Caller& caller, Gpu& gpu) {
  if (gpu.core->functions_.contains(kernel)) return gpu.core.get();
  constexpr auto loadOne = [](Gpu& owner, const std::string_view& name) {
    return load(owner, ptxOfBuiltIn(name).alone());
  };
  return immortal<LoadCache<std::string_view, Module>>().use(caller, gpu, kernel, loadOne);
}

cu::Function Module::hostFunction(const HostKernel& kernel, Gpu& gpu) {
  if (!gpu.runsOnHost) fail("ARGUMENT", kernel.name, " cannot run on ", deviceName(gpu.device), ".");
  return reinterpret_cast<cu::Function>(const_cast<HostKernel*>(&kernel));
}

// It looks all kernels up now, because the driver may load each only then, and that waits for running kernels.
Module Module::load(Gpu& gpu, const std::string& ptx) {
  const ExitGuard exit(ExitGuard::kShort);
  gpu.bind();
  const cu::Module handle = gpu.loadOwnPtx(ptx);
  Module module;
  for (const auto& [kernel, entry] : kernelsIn(ptx)) {
    const std::string name(kernel);
    gpu.check(gpu.driver.ModuleGetFunction(&module.functions_[name], handle, name.c_str()),
              "loading the built-in kernels");
  }
  return module;
}

cu::Function Module::function(std::string_view name) const {
  const auto found = functions_.find(name);
  if (found == functions_.end()) failMissingKernel(name);
  return found->second;
}

}  // namespace uvec
