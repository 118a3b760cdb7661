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

constexpr std::string_view kEntry = ".visible .entry ";

// The text of each kernel in a file, which reaches to the next one.
std::map<std::string_view, std::string_view> kernelsIn(std::string_view ptx) {
  std::map<std::string_view, std::string_view> kernels;
  for (size_t at = ptx.find(kEntry); at != ptx.npos;) {
    const size_t name = at + kEntry.size(), next = ptx.find(kEntry, name);
    kernels[ptx.substr(name, ptx.find('(', name) - name)] = ptx.substr(at, next - at);
    at = next;
  }
  return kernels;
}

[[noreturn]] void failMissing(std::string_view kernel) {
  fail("DRIVER", "the built-in kernel ", kernel, " is missing. Run `npm run ptx`, and build the addon again.");
}

struct Code {
  std::string_view file, entry;
};

struct CodeByKernel : std::map<std::string_view, Code> {
  CodeByKernel() {
    for (const std::string_view file : kModules) {
      for (const auto& [name, entry] : kernelsIn(file)) emplace(name, Code{file, entry});
    }
  }
};

const Code& codeOf(std::string_view kernel) {
  const auto& all = immortal<CodeByKernel>();
  const auto found = all.find(kernel);
  if (found == all.end()) failMissing(kernel);
  return found->second;
}

}  // namespace

Module Module::loadCore(Gpu& gpu) { return load(gpu, std::string(codeOf("uvec_fill").file)); }

const Module* Module::with(std::string_view kernel, Caller& caller, Gpu& gpu) {
  if (gpu.core->functions_.contains(kernel)) return gpu.core.get();
  constexpr auto loadOne = [](Gpu& owner, const std::string_view& name) {
    const auto& [file, entry] = codeOf(name);
    return load(owner, std::string(file.substr(0, file.find(kEntry))).append(entry));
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
  if (found == functions_.end()) failMissing(name);
  return found->second;
}

}  // namespace uvec
