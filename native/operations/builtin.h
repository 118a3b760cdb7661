// The one way to run built-in kernels on operands: as CUDA code on a GPU, and as their host implementations on the
// host.
#pragma once

#include <optional>

#include "device/kernel.h"
#include "kernels/host_kernel.h"
#include "residency/work.h"

namespace uvec {

struct BuiltinLaunch {
  // For a kernel in which up to `count` threads stride over the work.
  BuiltinLaunch(std::string_view name, size_t count, std::span<const std::byte> bytes);
  template <class Params>
  BuiltinLaunch(std::string_view name, size_t count, const Params* value)
      : BuiltinLaunch(name, count, std::as_bytes(std::span(value, 1))) {}

  const HostKernel* kernel;
  size_t threads;
  std::optional<LaunchShape> shape;  // instead of `threads`
  alignas(16) std::array<std::byte, 384> params;
};

// Gives the launches, in order, once the operands have their addresses.
using BuiltinPlan = std::function<std::vector<BuiltinLaunch>(const std::vector<Operand>&)>;

struct BuiltinCall {
  int device;
  std::string_view module;  // the name of any kernel in the one module that the plan uses
  size_t bytes;             // roughly what it moves. With `background`, large work on the host becomes a job
  bool background;
};

// Does all of the work or none. If a launch after the first is refused, what was being written is spoiled.
Status runBuiltin(Caller& caller, Work& work, const BuiltinCall& call, const BuiltinPlan& plan);

// One launch, whose parameters are an OperandSpan for each operand and then `scalars`. It has a thread for every
// `bytesPerThread` of the largest operand.
Status runSimpleBuiltin(Caller& caller, std::string_view kernel, int device, std::vector<Operand> operands,
                        std::span<const std::byte> scalars, size_t bytesPerThread, bool background);

}  // namespace uvec
