// NVIDIA's run-time compiler, opened on first use from wherever it is installed.
#pragma once

#include <string>

namespace uvec {

struct CompiledKernel {
  std::string image;   // a cubin, or PTX for a GPU that is newer than the compiler
  std::string symbol;  // the kernel's name in it
};

// Compiles CUDA C++ for an architecture such as 90. Throws COMPILE with the log, or with the places searched.
CompiledKernel compileKernel(const std::string& source, const std::string& name, int architecture);

}  // namespace uvec
