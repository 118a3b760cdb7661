#include "device/kernel.h"

#include <map>
#include <tuple>

#include "common/error.h"
#include "common/exit_guard.h"
#include "driver/libcuda.h"
#include "driver/nvrtc.h"

namespace uvec {
namespace {

struct Kernels {
  struct Entry {
    Kernel kernel;
    EventPtr loading;
  };

  std::mutex mutex;
  std::map<std::tuple<Gpu*, bool, std::string, std::string>, Entry> byCode;
  std::vector<const Entry*> byId;
};

void build(Kernel& kernel, const std::string& name, const std::string& code, bool isPtx) {
  Gpu& gpu = *kernel.gpu;
  gpu.bind();
  const int architecture = gpu.attribute(cu::kComputeMajor) * 10 + gpu.attribute(cu::kComputeMinor);
  const CompiledKernel compiled = isPtx ? CompiledKernel{code, name} : compileKernel(code, name, architecture);
  const ExitGuard exit(ExitGuard::kShort);
  const cu::Module module = gpu.loadModule(compiled.image.c_str());
  const cu::Result found = gpu.driver.ModuleGetFunction(&kernel.function, module, compiled.symbol.c_str());
  if (found == cu::kNotFound) fail("COMPILE", "the code has no kernel named ", name, ".");
  gpu.check(found, "loading a kernel");
  gpu.check(gpu.driver.FuncGetAttribute(&kernel.maxThreads, cu::kFunctionMaxThreads, kernel.function),
            "loading a kernel");
}

// More than 48 KiB has to be asked for. The allowance only grows, since threads share the function.
cu::Result allowSharedBytes(Gpu& gpu, cu::Function function, int bytes) {
  Lock lock(immortal<Kernels>().mutex);
  int allowed = 0;
  gpu.driver.FuncGetAttribute(&allowed, cu::kFunctionMaxDynamicShared, function);
  return allowed >= bytes ? cu::kSuccess : gpu.driver.FuncSetAttribute(function, cu::kFunctionMaxDynamicShared, bytes);
}

}  // namespace

const Kernel* loadKernel(Caller& caller, int device, const std::string& name, const std::string& code, bool isPtx) {
  Gpu* gpu = caller.use(device);
  if (!gpu) return nullptr;
  auto& kernels = immortal<Kernels>();
  Lock lock(kernels.mutex);
  auto [found, isNew] = kernels.byCode.try_emplace({gpu, isPtx, name, code});
  auto& entry = found->second;
  if (isNew) {
    entry.kernel = {.gpu = gpu, .id = kernels.byId.size()};
    kernels.byId.push_back(&entry);
  }
  if (!entry.loading) {
    entry.loading =
        Event::ofJob(Pool::Compile, [&entry, name, code, isPtx] { build(entry.kernel, name, code, isPtx); });
  }
  if (caller.blockOn(entry.loading)) return nullptr;
  if (const auto error = entry.loading->error()) {
    entry.loading = nullptr;  // the cause may pass: NVRTC gets installed, or memory is freed
    std::rethrow_exception(error);
  }
  return &entry.kernel;
}

const Kernel& kernelById(size_t id) {
  thread_local const Kernel* last = nullptr;
  if (last && last->id == id) return *last;
  auto& kernels = immortal<Kernels>();
  Lock lock(kernels.mutex);
  const auto* entry = id < kernels.byId.size() ? kernels.byId[id] : nullptr;
  if (!entry || !entry->loading || entry->loading->known() != Event::State::Done) fail("ARGUMENT", "no such kernel.");
  return *(last = &entry->kernel);
}

void launch(Stream& stream, cu::Function function, const LaunchShape& shape, std::span<std::byte> arguments,
            const char* doing) {
  Gpu& gpu = stream.gpu;
  const auto& [grid, block, sharedBytes] = shape;
  size_t size = arguments.size();
  void* extra[] = {toPointer(cu::kLaunchBuffer), arguments.data(), toPointer(cu::kLaunchBufferSize), &size, nullptr};
  const auto attempt = [&] {
    return gpu.driver.LaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2], sharedBytes,
                                   stream.handle, nullptr, size > 0 ? extra : nullptr);
  };
  cu::Result result = attempt();
  if (result == cu::kInvalidValue && sharedBytes > 0 && allowSharedBytes(gpu, function, sharedBytes) == cu::kSuccess) {
    result = attempt();
  }
  if (result == cu::kInvalidValue || result == cu::kOutOfResources) {
    fail("ARGUMENT", deviceName(gpu.device), " refused a launch with blocks of ", block[0] * block[1] * block[2],
         " threads and ", formatBytes(sharedBytes), " of shared memory (", errorName(gpu.driver, result),
         "). Use smaller blocks or less shared memory.");
  }
  gpu.check(result, doing);
}

}  // namespace uvec
