#include "kernels/host_kernel.h"

#include <deque>

#include "platform/basics.h"
#include "platform/error.h"

namespace uvec {
namespace {

// It is filled while the addon loads, and only read afterwards.
auto& hostKernels() { return immortal<std::deque<HostKernel>>(); }

}  // namespace

bool HostKernel::add(HostKernel kernel) {
  kernel.id = hostKernels().size() + 1;
  hostKernels().push_back(kernel);
  return true;
}

const HostKernel* HostKernel::find(std::string_view kernelName) {
  const auto found = std::ranges::find(hostKernels(), kernelName, &HostKernel::name);
  return found == hostKernels().end() ? nullptr : &*found;
}

const HostKernel* HostKernel::byId(size_t id) {
  if (id - 1 >= hostKernels().size()) fail("ARGUMENT", "there is no such built-in kernel.");
  return &hostKernels()[id - 1];
}

void Supervisor::runQueued(Supervisor* supervisor, const std::function<void()>& work) {
  const Scope scope(supervisor);
  try {
    work();
  } catch (const Stopped&) {
    supervisor->onStopped();
  }
}

}  // namespace uvec
