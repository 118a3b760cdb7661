// Users' kernels, compiled and loaded once for the process, and the launching of any kernel.
#pragma once

#include <span>

#include "device/caller.h"
#include "driver/nvrtc.h"

namespace uvec {

struct KernelParameter {
  std::string name;
  size_t offset;     // among the argument bytes of a launch
  size_t alignment;  // that the address in it must have, or 0 if it holds none

  auto operator<=>(const KernelParameter&) const = default;
};

struct KernelCode {
  KernelSource source;  // for CUDA source, its facts are the alignments that the parameters' pointer types need
  bool isPtx;
  std::vector<KernelParameter> parameters;

  auto operator<=>(const KernelCode&) const = default;
};

// The ids below this are those of built-in kernels.
constexpr size_t kFirstUsersKernel = 1 << 16;
// From this id on, they are among a thread's `programs` or its `generated` kernels.
constexpr size_t kFirstProgram = 1 << 29;

struct Kernel {
  Gpu* gpu = nullptr;
  cu::Module module = nullptr;
  cu::Function function = nullptr;
  int maxThreads = 0;  // in a block
  size_t id = 0;
  std::string name{};
  std::vector<KernelParameter> parameters{};
};

// Compiles and loads the code, which takes long. The result has no id.
Kernel buildKernel(Gpu& gpu, const KernelCode& code, bool isOwnPtx = false);
// Null, and the caller is blocked, while the kernel is being compiled and loaded. Throws COMPILE.
const Kernel* loadKernel(Caller& caller, int device, const KernelCode& code);
const Kernel& kernelById(size_t id);

struct LaunchShape {
  std::array<unsigned, 3> grid{1, 1, 1};
  std::array<unsigned, 3> block{1, 1, 1};
  unsigned sharedBytes = 0;
  bool cooperative = false;
};

// One for each byte of arguments that CUDA allows.
using ParameterPointers = std::array<void*, 4096>;
// Points to each of the kernel's parameters among `arguments`. Throws ARGUMENT for an address that is not aligned for
// its parameter's type, on which the kernel would fault.
void pointToParameters(const Kernel& kernel, std::span<std::byte> arguments, ParameterPointers& pointers);
// Makes a call of the driver that takes a launch's shape, and throws ARGUMENT if that is why the driver refuses it.
void submitLaunch(Gpu& gpu, cu::Function function, const LaunchShape& shape, const char* doing,
                  const std::function<cu::Result()>& attempt);
// Throws ARGUMENT unless all blocks of the launch can run at once.
void checkCooperative(Gpu& gpu, cu::Function function, const LaunchShape& shape);

// Each parameter has its own pointer, so the driver places it as the kernel's code asks, whatever its alignment there.
void launch(Stream& stream, cu::Function function, const LaunchShape& shape, void** parameters,
            const char* doing = "a launch");

}  // namespace uvec
