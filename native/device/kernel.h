// Users' kernels, compiled and loaded once for the process, and the launching of any kernel.
#pragma once

#include <span>

#include "device/caller.h"

namespace uvec {

struct Kernel {
  Gpu* gpu = nullptr;
  cu::Function function = nullptr;
  int maxThreads = 0;  // in a block
  size_t id = 0;
};

// Null, and the caller is blocked, while the kernel is being compiled and loaded. Throws COMPILE.
const Kernel* loadKernel(Caller& caller, int device, const std::string& name, const std::string& code, bool isPtx);
const Kernel& kernelById(size_t id);

struct LaunchShape {
  std::array<unsigned, 3> grid{1, 1, 1};
  std::array<unsigned, 3> block{1, 1, 1};
  unsigned sharedBytes = 0;
};

// `arguments` are laid out as the members of a C struct are.
void launch(Stream& stream, cu::Function function, const LaunchShape& shape, std::span<std::byte> arguments,
            const char* doing = "a launch");

// Launches a built-in kernel with up to `threads` threads. Each strides over the work, however much there is.
template <class Params>
void launch(Stream& stream, Builtin kernel, size_t threads, Params params) {
  constexpr unsigned kBlock = 256;
  const size_t blocks = std::min<size_t>(threads / kBlock + 1, stream.gpu.multiprocessors * 32);
  launch(stream, stream.gpu.builtin(kernel), {{static_cast<unsigned>(blocks), 1, 1}, {kBlock, 1, 1}},
         std::as_writable_bytes(std::span(&params, 1)), kernel == Builtin::Gather ? "a copy" : "a launch");
}

}  // namespace uvec
