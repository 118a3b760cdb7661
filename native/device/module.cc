#include "device/module.h"

#include "device/load_cache.h"
#include "platform/error.h"
#include "platform/exit_guard.h"

namespace uvec {
namespace {

// CMakeLists.txt makes each PTX file a string literal.
constexpr const char* kModules[] = {
#include "modules.inc"
};

std::vector<std::string_view> kernelsIn(std::string_view ptx) {
  constexpr std::string_view kEntry = ".entry ";
  std::vector<std::string_view> names;
  for (size_t at = ptx.find(kEntry); at != ptx.npos; at = ptx.find(kEntry, at)) {
    at += kEntry.size();
    names.push_back(ptx.substr(at, ptx.find('(', at) - at));
  }
  return names;
}

[[noreturn]] void failMissing(std::string_view kernel) {
  fail("DRIVER", "the built-in kernel ", kernel, " is missing. Run `npm run ptx`, and build the addon again.");
}

struct PtxByKernel : std::map<std::string_view, const char*> {
  PtxByKernel() {
    for (const char* ptx : kModules) {
      for (const std::string_view name : kernelsIn(ptx)) emplace(name, ptx);
    }
  }
};

const char* ptxWith(std::string_view kernel) {
  const auto& all = immortal<PtxByKernel>();
  const auto found = all.find(kernel);
  if (found == all.end()) failMissing(kernel);
  return found->second;
}

}  // namespace

Module Module::loadCore(Gpu& gpu) { return load(gpu, ptxWith("uvec_fill")); }

const Module* Module::with(std::string_view kernel, Caller& caller, Gpu& gpu) {
  if (gpu.core->functions_.contains(kernel)) return gpu.core.get();
  return immortal<LoadCache<const char*, Module>>().use(caller, gpu, ptxWith(kernel), load);
}

cu::Function Module::hostFunction(const HostKernel& kernel, Gpu& gpu) {
  if (!gpu.runsOnHost) fail("ARGUMENT", kernel.name, " cannot run on ", deviceName(gpu.device), ".");
  return reinterpret_cast<cu::Function>(const_cast<HostKernel*>(&kernel));
}

// It looks all kernels up now, because the driver may load each only then, and that waits for running kernels.
Module Module::load(Gpu& gpu, const char* const& ptx) {
  const ExitGuard exit(ExitGuard::kShort);
  gpu.bind();
  const cu::Module handle = gpu.loadModule(ptx);
  Module module;
  for (const std::string_view kernel : kernelsIn(ptx)) {
    const std::string name(kernel);
    gpu.check(gpu.driver.ModuleGetFunction(&module.functions_[name], handle, name.c_str()),
              "loading the built-in kernels");
  }
  return module;
}

cu::Function Module::function(std::string_view name) const {
  const auto found = functions_.find(name);
  if (found == functions_.end()) failMissing(name);
  return found->second;
}

}  // namespace uvec
