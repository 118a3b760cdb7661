// NVIDIA's run-time compiler, opened on first use from wherever it is installed.
#pragma once

#include <string>
#include <vector>

namespace uvec {

struct KernelSource {
  std::string text;
  std::string name;                  // a C++ name, perhaps of a template's instance
  std::string factsName{};           // optional: another kernel, whose template arguments are integers to report
  std::vector<std::string> flags{};  // NVRTC's; they replace our own choice of architecture and language standard

  auto operator<=>(const KernelSource&) const = default;
};

struct CompileTarget {
  int architecture;     // such as 90
  int driverMajor = 0;  // the newest CUDA that the driver supports, or 0 if the code is not to be loaded
};

struct CompiledKernel {
  std::string image;              // a cubin, or PTX for a GPU that is newer than the compiler
  std::string symbol;             // the kernel's name in it
  std::vector<unsigned> facts{};  // the template arguments of `factsName`
};

// Throws COMPILE with the log, or with the places searched.
CompiledKernel compileKernel(const KernelSource& source, CompileTarget target);

}  // namespace uvec
