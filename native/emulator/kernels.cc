// Emulated modules and launches. The only kernels are the built-in ones, whose host implementations run in their place.
#include <cstring>
#include <vector>

#include "emulator/state.h"
#include "kernels/host_kernel.h"

namespace uvec::emulator {
namespace {

cu::Result launchKernel(cu::Function function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                        unsigned blockY, unsigned blockZ, unsigned, cu::Stream handle, void** parameters, void**) {
  Stream& stream = from(handle);
  const auto& kernel = *reinterpret_cast<const HostKernel*>(function);
  if (const cu::Result error = checkCurrent(&stream.context)) return error;
  const uint64_t threads = uint64_t{blockX} * blockY * blockZ;
  if (!gridX || !gridY || !gridZ || threads == 0 || threads > 1024) return cu::kInvalidValue;
  if (!parameters) return cu::kInvalidValue;
  const int ordinal = stream.context.ordinal;
  const bool isCopy = kernel.name == "uvec_sparse_copy";  // to the user, whose faults and delays these are
  if (takeFault(ordinal, isCopy ? Fault::Copy : Fault::Launch)) return cu::kOperatingSystem;

  const auto* params = static_cast<const std::byte*>(parameters[0]);
  stream.queue(isCopy ? settings(ordinal).copyDelayMs : settings(ordinal).kernelDelayMs,
               [&kernel, copy = std::vector(params, params + kernel.paramBytes)] { kernel.run(copy.data()); });
  return cu::kSuccess;
}

}  // namespace

cu::Result admitLaunch(int ordinal) {
  if (const cu::Result error = checkCurrent()) return error;
  return takeFault(ordinal, Fault::Launch) ? cu::kOperatingSystem : cu::kSuccess;
}

void addKernelFunctions(cu::Driver& table) {
  table.ModuleLoadDataEx = [](cu::Module* module, const void* image, unsigned, int*, void**) {
    if (const cu::Result error = checkCurrent()) return error;
    return answer(module, static_cast<cu::Module>(const_cast<void*>(image)));
  };
  table.ModuleGetFunction = [](cu::Function* function, cu::Module module, const char* name) {
    const HostKernel* kernel = HostKernel::find(name);
    if (!kernel || !std::strstr(reinterpret_cast<const char*>(module), name)) return cu::kNotFound;
    return answer(function, reinterpret_cast<cu::Function>(const_cast<HostKernel*>(kernel)));
  };
  table.FuncGetAttribute = [](int* value, int attribute, cu::Function) {
    return attribute == cu::kFunctionMaxThreads ? answer(value, 1024) : cu::kInvalidValue;
  };
  table.FuncSetAttribute = [](cu::Function, int, int) { return checkCurrent(); };
  table.LaunchKernel = launchKernel;
}

}  // namespace uvec::emulator
