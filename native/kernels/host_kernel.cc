#include "kernels/host_kernel.h"

#include <unordered_map>

#include "platform/basics.h"

namespace uvec {
namespace {

// It is filled while the addon loads, and only read afterwards.
struct HostKernels : std::unordered_map<std::string_view, HostKernel> {};

}  // namespace

bool HostKernel::add(const HostKernel& kernel) { return immortal<HostKernels>().emplace(kernel.name, kernel).second; }

const HostKernel* HostKernel::find(std::string_view kernelName) {
  const auto& all = immortal<HostKernels>();
  const auto found = all.find(kernelName);
  return found == all.end() ? nullptr : &found->second;
}

}  // namespace uvec
