#include "driver/nvrtc_library.h"

#include <algorithm>
#include <map>
#include <set>

#include "platform/basics.h"
#include "platform/cuda_places.h"
#include "platform/error.h"
#include "platform/nvrtc_search.h"

namespace uvec {
namespace {

// Returns why the library will not do, or nothing.
std::string examine(const std::string& file, Nvrtc& nvrtc, CompileTarget target) {
#define X(name, ...)                                                             \
  nvrtc.name = findFunction<decltype(nvrtc.name)>("nvrtc" #name, nvrtc.library); \
  if (!nvrtc.name) return file + ": too old";
  UVEC_NVRTC_FUNCTIONS(X)
#undef X
  nvrtc.Version(&nvrtc.major, &nvrtc.minor);
  if (target.driverMajor > 0 && nvrtc.major > target.driverMajor) {
    return concat(file, ": made for CUDA ", nvrtc.major, ", and the driver is for CUDA ", target.driverMajor);
  }
  int count = 0;
  nvrtc.GetNumSupportedArchs(&count);
  nvrtc.architectures.resize(count);
  nvrtc.GetSupportedArchs(nvrtc.architectures.data());
  std::ranges::sort(nvrtc.architectures);
  if (count == 0 || nvrtc.architectures[0] > target.architecture) {
    return concat(file, ": version ", nvrtc.major, " no longer compiles for sm_", target.architecture,
                  ", so install NVRTC 12");
  }
  nvrtc.file = libraryOf(reinterpret_cast<void*>(nvrtc.Version));
  return "";
}

Nvrtc search(CompileTarget target) {
  if (!kDriverLibrary) fail("UNSUPPORTED", "NVRTC does not exist for this system.");
  Nvrtc best;
  std::string tried;
  std::set<Library> seen;  // all stay open until the choice is made, so that each is examined once
  for (const auto& place : nvrtcPlaces()) {
    const auto files = expandPlace(place);
    if (files.empty()) tried += concat("\n  ", place, ": no such file");
    for (const auto& file : files) {
      Nvrtc next;
      std::string problem;
      next.library = openLibrary(file, problem);
      if (next.library && !seen.insert(next.library).second) continue;
      if (next.library) problem = examine(file, next, target);
      if (!problem.empty()) {
        tried += "\n  " + problem;
      } else if (std::pair(next.major, next.minor) > std::pair(best.major, best.minor)) {
        best = std::move(next);
      }
    }
  }
  if (best.library) return best;
  fail("COMPILE",
       "a kernel given as source needs NVRTC. Install the CUDA toolkit, conda's cuda-nvrtc or pip's "
       "nvidia-cuda-nvrtc, set UVEC_NVRTC to the library's path, or give the kernel as ptx. Tried:",
       tried);
}

struct Choices {
  std::mutex mutex;
  std::map<std::pair<int, int>, Nvrtc> byTarget;
};

}  // namespace

const Nvrtc& chooseNvrtc(CompileTarget target) {
  const Locked<Choices> choices;
  const std::pair key(target.architecture, target.driverMajor);
  if (const auto known = choices->byTarget.find(key); known != choices->byTarget.end()) return known->second;
  Nvrtc& nvrtc = choices->byTarget.emplace(key, search(target)).first->second;
  const std::string folder = nvrtc.file.substr(0, nvrtc.file.rfind('/'));
  // NVRTC opens this by name, which fails off the loader's path unless it is open already.
  std::string ignored;
  nvrtc.builtins = openLibrary(concat(folder, "/", builtinsLibrary(nvrtc.major, nvrtc.minor)), ignored);
  nvrtc.headerFolders = findHeaderFolders(folder, nvrtc.major);
  return nvrtc;
}

}  // namespace uvec
