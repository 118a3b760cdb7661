#include "device/module.h"

#include "platform/error.h"
#include "platform/exit_guard.h"

namespace uvec {
namespace {

struct Modules {
  std::mutex mutex;
  std::map<std::pair<const Gpu*, const char*>, Module> byCode;
};

}  // namespace

const Module* Module::use(Caller& caller, int device, const char* ptx) {
  Gpu* gpu = caller.use(device);
  if (!gpu) return nullptr;
  auto& modules = immortal<Modules>();
  Lock lock(modules.mutex);
  Module& module = modules.byCode[{gpu, ptx}];
  if (!module.loading_) module.loading_ = Event::ofJob(Pool::Compile, [&module, gpu, ptx] { module.load(*gpu, ptx); });
  if (caller.blockOn(module.loading_)) return nullptr;
  if (const auto error = module.loading_->error()) {
    module.loading_ = nullptr;  // the next call tries again
    std::rethrow_exception(error);
  }
  return &module;
}

// All of its kernels, since the driver may load each only when it is looked up, and that waits for running kernels.
void Module::load(Gpu& gpu, std::string_view ptx) {
  constexpr std::string_view kEntry = ".entry ";
  const ExitGuard exit(ExitGuard::kShort);
  gpu.bind();
  const cu::Module handle = gpu.loadModule(ptx.data());
  for (size_t at = ptx.find(kEntry); at != ptx.npos; at = ptx.find(kEntry, at)) {
    at += kEntry.size();
    const std::string name(ptx.substr(at, ptx.find('(', at) - at));
    gpu.check(gpu.driver.ModuleGetFunction(&functions_[name], handle, name.c_str()), "loading the built-in kernels");
  }
}

cu::Function Module::function(std::string_view name) const {
  const auto found = functions_.find(name);
  if (found == functions_.end()) fail("DRIVER", "the built-in kernel ", name, " is missing. Build the addon again.");
  return found->second;
}

}  // namespace uvec
