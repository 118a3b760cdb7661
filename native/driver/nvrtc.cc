#include "driver/nvrtc.h"

#include <dlfcn.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "common/error.h"
#include "common/exit_guard.h"
#include "driver/libcuda.h"
#include "driver/nvrtc_search.h"
#include "driver/signal_guard.h"

namespace uvec {
namespace {

struct ProgramState;
using Program = ProgramState*;

#define UVEC_NVRTC_FUNCTIONS(X)                                                                     \
  X(Version, int*, int*)                                                                            \
  X(GetNumSupportedArchs, int*)                                                                     \
  X(GetSupportedArchs, int*)                                                                        \
  X(CreateProgram, Program*, const char*, const char*, int, const char* const*, const char* const*) \
  X(DestroyProgram, Program*)                                                                       \
  X(AddNameExpression, Program, const char*)                                                        \
  X(CompileProgram, Program, int, const char* const*)                                               \
  X(GetLoweredName, Program, const char*, const char**)                                             \
  X(GetProgramLogSize, Program, size_t*)                                                            \
  X(GetProgramLog, Program, char*)                                                                  \
  X(GetCUBINSize, Program, size_t*)                                                                 \
  X(GetCUBIN, Program, char*)                                                                       \
  X(GetPTXSize, Program, size_t*)                                                                   \
  X(GetPTX, Program, char*)

struct Nvrtc {
#define X(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  UVEC_NVRTC_FUNCTIONS(X)
#undef X
  std::string folder;
};

// NVRTC comes without the C library's headers, and this is the one that nearly every kernel wants.
constexpr char kStdint[] = R"(#pragma once
typedef signed char int8_t; typedef unsigned char uint8_t; typedef short int16_t; typedef unsigned short uint16_t;
typedef int int32_t; typedef unsigned uint32_t; typedef long long int64_t; typedef unsigned long long uint64_t;
)";

// Returns why `file` will not do, or nothing.
std::string tryNvrtc(const std::string& file, Nvrtc& nvrtc) {
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) return dlerror();
#define X(name, ...)                                                                  \
  nvrtc.name = reinterpret_cast<decltype(nvrtc.name)>(dlsym(library, "nvrtc" #name)); \
  if (!nvrtc.name) return file + ": too old";
  UVEC_NVRTC_FUNCTIONS(X)
#undef X
  int major = 0, minor = 0;
  nvrtc.Version(&major, &minor);
  if (const int driver = libcuda().version / 1000; driver > 0 && major > driver) {
    return concat(file, ": made for CUDA ", major, ", and the driver is for CUDA ", driver);
  }
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(nvrtc.Version), &info);
  nvrtc.folder = info.dli_fname;
  nvrtc.folder.erase(std::min(nvrtc.folder.rfind('/'), nvrtc.folder.size()));
  // NVRTC opens this by name, which fails off the loader's path unless it is open already.
  dlopen(concat(nvrtc.folder, "/libnvrtc-builtins.so.", major, ".", minor).c_str(), RTLD_NOW | RTLD_LOCAL);
  return "";
}

Nvrtc* findNvrtc() {
  auto nvrtc = std::make_unique<Nvrtc>();
  std::string tried;
  for (const auto& place : nvrtcPlaces()) {
    const auto files = expandPlace(place);
    if (files.empty()) tried += concat("\n  ", place, ": no such file");
    for (const auto& file : files) {
      const std::string problem = tryNvrtc(file, *nvrtc);
      if (problem.empty()) return nvrtc.release();
      tried += "\n  " + problem;
    }
  }
  fail("COMPILE",
       "a kernel given as source needs NVRTC. Install the CUDA toolkit, conda's cuda-nvrtc or pip's "
       "nvidia-cuda-nvrtc, set UVEC_NVRTC to the library's path, or give the kernel as ptx. Tried:",
       tried);
}

std::string readOutput(Program program, int (*getSize)(Program, size_t*), int (*get)(Program, char*)) {
  size_t size = 0;
  getSize(program, &size);
  std::string output(size, '\0');
  if (size > 0) get(program, output.data());
  return output;
}

// The newest architecture that the compiler knows and that the GPU can run.
int nearestArchitecture(const Nvrtc& nvrtc, int wanted) {
  int count = 0;
  nvrtc.GetNumSupportedArchs(&count);
  std::vector<int> known(count);
  nvrtc.GetSupportedArchs(known.data());
  std::erase_if(known, [&](int architecture) { return architecture > wanted; });
  return known.empty() ? wanted : *std::max_element(known.begin(), known.end());
}

}  // namespace

CompiledKernel compileKernel(const std::string& source, const std::string& name, int architecture) {
  const ExitGuard exit(ExitGuard::kLong);
  const SignalGuard signals;
  static const Nvrtc& nvrtc = *findNvrtc();

  const char* headers[] = {kStdint, "#include <stdint.h>\n"};
  const char* headerNames[] = {"stdint.h", "cstdint"};
  Program program = nullptr;
  if (nvrtc.CreateProgram(&program, source.c_str(), (name + ".cu").c_str(), 2, headers, headerNames) != 0) {
    fail("COMPILE", "NVRTC could not start on kernel ", name, ".");
  }
  const std::unique_ptr<Program, int (*)(Program*)> destroy(&program, nvrtc.DestroyProgram);

  // A driver refuses PTX from a newer toolkit, so ask for machine code whenever the compiler can make it.
  const int nearest = nearestArchitecture(nvrtc, architecture);
  const bool exact = nearest == architecture;
  const std::string target = concat("--gpu-architecture=", exact ? "sm_" : "compute_", nearest);
  const std::string include = concat("--include-path=", nvrtc.folder, "/../include");
  const char* options[] = {target.c_str(), include.c_str(), "--std=c++17"};

  const char* symbol = nullptr;
  if (nvrtc.AddNameExpression(program, name.c_str()) != 0 || nvrtc.CompileProgram(program, 3, options) != 0 ||
      nvrtc.GetLoweredName(program, name.c_str(), &symbol) != 0) {
    const std::string log = readOutput(program, nvrtc.GetProgramLogSize, nvrtc.GetProgramLog);
    fail("COMPILE", "kernel ", name, " does not compile:\n", log.c_str());
  }
  return {exact ? readOutput(program, nvrtc.GetCUBINSize, nvrtc.GetCUBIN)
                : readOutput(program, nvrtc.GetPTXSize, nvrtc.GetPTX),
          symbol};
}

}  // namespace uvec
