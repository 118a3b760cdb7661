#include "driver/nvrtc.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "driver/nvrtc_library.h"
#include "platform/error.h"
#include "platform/exit_guard.h"
#include "platform/signal_guard.h"

namespace uvec {
namespace {

std::string readOutput(Program program, int (*getSize)(Program, size_t*), int (*get)(Program, char*)) {
  size_t size = 0;
  getSize(program, &size);
  std::string output(size, '\0');
  if (size > 0) get(program, output.data());
  return output;
}

// A driver refuses PTX from a newer toolkit, so this asks for machine code whenever the GPU can run what the compiler
// makes: that is within one major version of the architecture.
std::string architectureFlag(const Nvrtc& nvrtc, int wanted) {
  const int nearest = *std::prev(std::ranges::upper_bound(nvrtc.architectures, wanted));
  return concat("--gpu-architecture=", nearest / 10 == wanted / 10 ? "sm_" : "compute_", nearest);
}

std::vector<std::string> flagsFor(const Nvrtc& nvrtc, const KernelSource& source, int architecture) {
  std::vector<std::string> flags = source.flags;
  const auto isGiven = [&](std::string_view longName, std::string_view shortName) {
    return std::ranges::any_of(source.flags, [&](const std::string& flag) {
      return flag.starts_with(longName) || flag.starts_with(shortName);
    });
  };
  if (!isGiven("--gpu-architecture", "-arch")) flags.push_back(architectureFlag(nvrtc, architecture));
  if (!isGiven("--std", "-std")) flags.push_back("--std=c++17");
  for (const std::string& folder : nvrtc.headerFolders) flags.push_back("--include-path=" + folder);
  return flags;
}

// In a mangled name an int template argument is "Li", its digits and "E".
std::vector<unsigned> integersIn(std::string_view mangled) {
  std::vector<unsigned> integers;
  for (size_t at = mangled.find("Li"); at != mangled.npos; at = mangled.find("Li", at + 1)) {
    integers.push_back(std::strtoul(&mangled[at + 2], nullptr, 10));
  }
  return integers;
}

// Returns nullopt if it does not compile, and then `log` says why.
std::optional<CompiledKernel> tryCompile(const Nvrtc& nvrtc, const KernelSource& source,
                                         const std::vector<std::string>& flags, std::string& log) {
  std::vector<const char*> options;
  for (const std::string& flag : flags) options.push_back(flag.c_str());
  const std::string file = source.name.substr(0, source.name.find('<')) + ".cu";
  Program program = nullptr;
  if (nvrtc.CreateProgram(&program, source.text.c_str(), file.c_str(), 0, nullptr, nullptr) != 0) {
    fail("COMPILE", "NVRTC could not start on kernel ", source.name, ".");
  }
  const std::unique_ptr<Program, int (*)(Program*)> destroy(&program, nvrtc.DestroyProgram);
  const char *name = source.name.c_str(), *factsName = source.factsName.c_str(), *symbol = nullptr, *facts = "";
  if (nvrtc.AddNameExpression(program, name) != 0 || (*factsName && nvrtc.AddNameExpression(program, factsName) != 0) ||
      nvrtc.CompileProgram(program, options.size(), options.data()) != 0 ||
      nvrtc.GetLoweredName(program, name, &symbol) != 0 ||
      (*factsName && nvrtc.GetLoweredName(program, factsName, &facts) != 0)) {
    log = readOutput(program, nvrtc.GetProgramLogSize, nvrtc.GetProgramLog).c_str();
    return std::nullopt;
  }
  std::string image = readOutput(program, nvrtc.GetCUBINSize, nvrtc.GetCUBIN);
  if (image.empty()) image = readOutput(program, nvrtc.GetPTXSize, nvrtc.GetPTX);
  return CompiledKernel{std::move(image), symbol, integersIn(facts)};
}

// Which package has the header that the log misses, if it misses one.
std::string adviceFor(const std::string& log, const Nvrtc& nvrtc) {
  constexpr std::string_view kMissing = "open source file \"";
  const size_t at = log.find(kMissing);
  if (at == log.npos) return "";
  const std::string_view header = std::string_view(log).substr(at + kMissing.size());
  const auto isIn = [&](auto... prefixes) { return (header.starts_with(prefixes) || ...); };
  const auto install = [&](const char* conda, const char* pip) {
    return concat("\nThat header is in the CUDA toolkit, in conda's ", conda, " and in pip's ", pip,
                  nvrtc.major < 13 ? "-cu12" : "", ". Install it beside NVRTC ", nvrtc.major, ".", nvrtc.minor, " (",
                  nvrtc.file, "), or name its folder in includeDirs.");
  };
  if (isIn("cub/", "thrust/", "cuda/", "nv/")) return install("cuda-cccl", "nvidia-cuda-cccl");
  if (isIn("crt/")) return install("cuda-crt", nvrtc.major < 13 ? "nvidia-cuda-nvcc" : "nvidia-cuda-crt");
  if (isIn("cuda_", "cuda.h", "cooperative_groups", "mma.h", "vector_", "cuComplex.h", "math_constants.h", "device_")) {
    return install("cuda-cudart-dev", "nvidia-cuda-runtime");
  }
  if (isIn("curand")) return install("libcurand-dev", "nvidia-curand");
  return "\nName the folder of that header in includeDirs. NVRTC has no host C++ library: use <cuda/std/...> instead.";
}

}  // namespace

CompiledKernel compileKernel(const KernelSource& source, CompileTarget target) {
  const ExitGuard exit(ExitGuard::kLong);
  const SignalGuard signals;
  const Nvrtc& nvrtc = chooseNvrtc(target);
  auto flags = flagsFor(nvrtc, source, target.architecture);
  // From 12.9, NVRTC starts the driver for the sake of its cache.
  if (target.driverMajor == 0 && std::pair(nvrtc.major, nvrtc.minor) >= std::pair(12, 9)) flags.push_back("--no-cache");
  std::string log, secondLog;
  auto compiled = tryCompile(nvrtc, source, flags, log);
  if (!compiled && log.find("-default-device") != std::string::npos) {
    // Source that was written for nvcc declares functions for the host too, and so does CUB up to CUDA 12.4.
    flags.push_back("-default-device");
    compiled = tryCompile(nvrtc, source, flags, log);
  }
  if (!compiled && source.text.find("stdint") != std::string::npos) {
    // The source may include <stdint.h> for its types alone, and declare the rest of it itself.
    flags.push_back("--define-macro=UVEC_INTEGER_TYPES_ONLY");
    compiled = tryCompile(nvrtc, source, flags, secondLog);
  }
  if (!compiled) fail("COMPILE", "kernel ", source.name, " does not compile:\n", log, adviceFor(log, nvrtc));
  return std::move(*compiled);
}

}  // namespace uvec
