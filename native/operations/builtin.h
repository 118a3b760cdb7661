// The one way to run built-in kernels on operands: as CUDA code on a GPU, and as their host implementations on the
// host. src/run/builtin.ts is its other half.
#pragma once

#include "device/kernel.h"
#include "kernels/host_kernel.h"
#include "residency/work.h"

namespace uvec {

// A kernel's parameters are an OperandSpan for each of its parts, and then its scalars.
struct BuiltinLaunch {
  // Bytes of an operand, from its start.
  struct Part {
    size_t operand, begin, bytes;
  };

  const HostKernel* kernel;
  size_t bytesPerThread;  // of the largest part, for a kernel in which each thread strides over the work
  unsigned blocks = 0;    // instead, for a kernel that needs exactly this grid
  unsigned threads = 0;   // in a block of such a grid, if not the usual number
  unsigned sharedBytes = 0;
  size_t partCount = 0;
  size_t writtenParts = 0;  // it only reads those that come after so many
  std::array<Part, 6> partSlots{};
  alignas(16) std::array<std::byte, 448> params{};  // `runBuiltin` fills in the spans

  std::span<const Part> parts() const { return {partSlots.data(), partCount}; }
  size_t largestBytes() const;
  LaunchShape shapeOn(const Gpu& gpu) const;
  // Null while the caller is blocked, until its module has been loaded.
  cu::Function functionOn(Caller& caller, Gpu& gpu) const;
};

enum class Schedule {
  Queue,       // on a GPU's stream, or on the host at once
  Background,  // the same, but large work on the host becomes a job
  Inline,      // on this thread, also for a GPU whose memory is the host's
};

// Does all of the work or none. If a launch is refused, what those before it were given to write is spoiled.
Status runBuiltin(Caller& caller, int device, std::vector<Operand> operands, std::vector<BuiltinLaunch> launches,
                  Schedule schedule);

}  // namespace uvec
