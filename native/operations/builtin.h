// The one way to run built-in kernels on operands: as CUDA code on a GPU, and as their host implementations on the
// host. src/run/builtin.ts is its other half.
#pragma once

#include "device/kernel.h"
#include "kernels/host_kernel.h"
#include "residency/work.h"

namespace uvec {

// A kernel's parameters are an OperandSpan for each operand, and then its scalars.
struct BuiltinLaunch {
  const HostKernel* kernel;
  size_t bytesPerThread;  // of the largest operand, for a kernel in which each thread strides over the work
  unsigned blocks = 0;    // instead, for a kernel that needs exactly this grid
  unsigned sharedBytes = 0;
  alignas(16) std::array<std::byte, 448> params{};  // `runBuiltin` fills in the spans

  LaunchShape shapeOn(const Gpu& gpu, size_t largestBytes) const;
};

enum class Schedule {
  Queue,       // on a GPU's stream, or on the host at once
  Background,  // the same, but large work on the host becomes a job
  Inline,      // on this thread, also for a GPU whose memory is the host's
};

// Does all of the work or none. If a launch after the first is refused, what was being written is spoiled.
// The kernels must be in one module.
Status runBuiltin(Caller& caller, int device, std::vector<Operand> operands, std::vector<BuiltinLaunch> launches,
                  Schedule schedule);

}  // namespace uvec
