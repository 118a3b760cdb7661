#include "device/generated_kernel.h"

#include <map>

#include "device/watcher.h"
#include "platform/exit_guard.h"

namespace uvec {
namespace {

struct Loadings {
  std::mutex mutex;
  std::map<std::pair<Gpu*, std::string>, std::weak_ptr<GeneratedKernel::Loading>> byCode;
  std::atomic<size_t> loaded = 0;
};

// The driver may wait for every running kernel, so this is a job.
void unload(const Kernel& kernel) noexcept {
  try {
    Event::ofJob(Pool::Release, [gpu = kernel.gpu, module = kernel.module] {
      const ExitGuard exit(ExitGuard::kShort);
      gpu->bind();
      gpu->driver.ModuleUnload(module);
      --immortal<Loadings>().loaded;
    });
  } catch (const std::exception&) {
    // The system has refused a thread or memory, and the module stays loaded.
  }
}

}  // namespace

struct GeneratedKernel::Loading : Immovable {
  ~Loading() {
    if (kernel.module) unload(kernel);
  }

  EventPtr job;
  Kernel kernel;
};

GeneratedKernel::~GeneratedKernel() {
  try {
    if (!allEnded(launches_)) watch(std::move(launches_), false, [kept = loadings_] {});
  } catch (const std::exception&) {
    waitFor(launches_, Clock::duration::max());
  }
}

const Kernel* GeneratedKernel::on(Caller& caller, Gpu& gpu) {
  std::shared_ptr<Loading>& own = loadings_[gpu.device];
  if (!own) {
    auto& all = immortal<Loadings>();
    Lock lock(all.mutex);
    std::erase_if(all.byCode, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<Loading>& known = all.byCode[{&gpu, code_.source.text}];
    auto loading = known.lock();
    if (!loading || loading->job->error()) {
      loading = std::make_shared<Loading>();
      loading->job = Event::ofJob(Pool::Compile, [loading, &gpu, code = code_] {
        loading->kernel = buildKernel(gpu, code, true);
        ++immortal<Loadings>().loaded;
      });
      known = loading;
    }
    own = std::move(loading);
  }
  if (caller.blockOn(own->job)) return nullptr;
  if (const auto error = own->job->error()) {
    own = nullptr;
    std::rethrow_exception(error);
  }
  return &own->kernel;
}

size_t GeneratedKernel::loadedCount() { return immortal<Loadings>().loaded; }

}  // namespace uvec
