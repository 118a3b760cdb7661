#include "device/kernel.h"

#include <cstring>
#include <deque>

#include "device/load_cache.h"
#include "driver/libcuda.h"
#include "platform/error.h"
#include "platform/exit_guard.h"

namespace uvec {
namespace {

struct Kernels {
  LoadCache<KernelCode, const Kernel*> byCode;
  std::mutex mutex;
  std::deque<Kernel> byId;
};

const Kernel* build(Gpu& gpu, const KernelCode& code) {
  Kernel kernel = buildKernel(gpu, code);
  auto& kernels = immortal<Kernels>();
  Lock lock(kernels.mutex);
  kernel.id = kFirstUsersKernel + kernels.byId.size();
  return &kernels.byId.emplace_back(std::move(kernel));
}

// More than 48 KiB has to be asked for. The allowance only grows, since threads share the function.
cu::Result allowSharedBytes(Gpu& gpu, cu::Function function, int bytes) {
  Lock lock(immortal<Kernels>().mutex);
  int allowed = 0;
  gpu.driver.FuncGetAttribute(&allowed, cu::kFunctionMaxDynamicShared, function);
  return allowed >= bytes ? cu::kSuccess : gpu.driver.FuncSetAttribute(function, cu::kFunctionMaxDynamicShared, bytes);
}

}  // namespace

Kernel buildKernel(Gpu& gpu, const KernelCode& code, bool isOwnPtx) {
  const auto& [source, isPtx, parameters] = code;
  Kernel kernel{.gpu = &gpu};
  gpu.bind();
  const int architecture = gpu.attribute(cu::kComputeMajor) * 10 + gpu.attribute(cu::kComputeMinor);
  const CompiledKernel compiled = isPtx ? CompiledKernel{source.text, source.name}
                                        : compileKernel(source, {architecture, libcuda().version / 1000});
  kernel.name = source.name;
  kernel.parameters = parameters;
  for (size_t index = 0; index < std::min(parameters.size(), compiled.facts.size()); ++index) {
    kernel.parameters[index].alignment = compiled.facts[index];
  }
  const ExitGuard exit(ExitGuard::kShort);
  kernel.module = isOwnPtx ? gpu.loadOwnPtx(compiled.image) : gpu.loadModule(compiled.image.c_str());
  const cu::Result found = gpu.driver.ModuleGetFunction(&kernel.function, kernel.module, compiled.symbol.c_str());
  if (found == cu::kNotFound) fail("COMPILE", "the code has no kernel named ", source.name, ".");
  gpu.check(found, "loading a kernel");
  gpu.check(gpu.driver.FuncGetAttribute(&kernel.maxThreads, cu::kFunctionMaxThreads, kernel.function),
            "loading a kernel");
  return kernel;
}

void checkCooperative(Gpu& gpu, cu::Function function, const LaunchShape& shape) {
  const auto &grid = shape.grid, &block = shape.block;
  int perMultiprocessor = 0;
  gpu.driver.OccupancyMaxActiveBlocksPerMultiprocessor(&perMultiprocessor, function, block[0] * block[1] * block[2],
                                                       shape.sharedBytes);
  const size_t room = perMultiprocessor * gpu.multiprocessors;
  if (size_t{grid[0]} * grid[1] * grid[2] <= room) return;
  fail("ARGUMENT", "all blocks of a cooperative launch must run at once, and ", deviceName(gpu.device),
       " has room for ", room, " of them. Use a smaller grid, and let each thread loop.");
}

void submitLaunch(Gpu& gpu, cu::Function function, const LaunchShape& shape, const char* doing,
                  const std::function<cu::Result()>& attempt) {
  cu::Result result = attempt();
  if ((result == cu::kInvalidValue || result == cu::kCooperativeTooLarge) && shape.sharedBytes > 0 &&
      allowSharedBytes(gpu, function, shape.sharedBytes) == cu::kSuccess) {
    result = attempt();
  }
  if (result == cu::kCooperativeTooLarge) checkCooperative(gpu, function, shape);
  if (result == cu::kInvalidValue || result == cu::kOutOfResources) {
    fail("ARGUMENT", deviceName(gpu.device), " refused a launch with blocks of ",
         shape.block[0] * shape.block[1] * shape.block[2], " threads and ", formatBytes(shape.sharedBytes),
         " of shared memory (", errorName(gpu.driver, result), "). Use smaller blocks or less shared memory.");
  }
  gpu.check(result, doing);
}

const Kernel* loadKernel(Caller& caller, int device, const KernelCode& code) {
  Gpu* gpu = caller.use(device);
  const auto* loaded = gpu ? immortal<Kernels>().byCode.use(caller, *gpu, code, build) : nullptr;
  return loaded ? *loaded : nullptr;
}

const Kernel& kernelById(size_t id) {
  thread_local const Kernel* last = nullptr;
  if (last && last->id == id) return *last;
  auto& kernels = immortal<Kernels>();
  Lock lock(kernels.mutex);
  if (id - kFirstUsersKernel >= kernels.byId.size()) fail("ARGUMENT", "no such kernel.");
  return *(last = &kernels.byId[id - kFirstUsersKernel]);
}

void pointToParameters(const Kernel& kernel, std::span<std::byte> arguments, ParameterPointers& pointers) {
  size_t count = 0;
  for (const auto& [name, offset, alignment] : kernel.parameters) {
    uint64_t address = 0;
    if (count == pointers.size() || offset + (alignment > 0 ? sizeof address : 1) > arguments.size())
      fail("ARGUMENT", "an argument is out of place.");
    pointers[count++] = &arguments[offset];
    if (alignment <= 1) continue;
    std::memcpy(&address, &arguments[offset], sizeof address);
    if ((address & (alignment - 1)) == 0) continue;
    fail("ARGUMENT", "argument ", name, " of ", kernel.name, " begins ", address % alignment,
         " bytes past a multiple of ", alignment, ", which its pointer type needs. Begin the view at a multiple of ",
         alignment, " bytes, or declare a pointer to single elements.");
  }
}

void launch(Stream& stream, cu::Function function, const LaunchShape& shape, void** parameters, const char* doing) {
  const auto attempt = [&] {
    const cu::Driver& driver = stream.gpu.driver;
    const auto &grid = shape.grid, &block = shape.block;
    return shape.cooperative ? driver.LaunchCooperativeKernel(function, grid[0], grid[1], grid[2], block[0], block[1],
                                                              block[2], shape.sharedBytes, stream.handle, parameters)
                             : driver.LaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                                   shape.sharedBytes, stream.handle, parameters, nullptr);
  };
  submitLaunch(stream.gpu, function, shape, doing, std::ref(attempt));
}

}  // namespace uvec
