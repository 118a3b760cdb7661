#include "driver/nvrtc_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "driver/nvrtc_search.h"
#include "platform/basics.h"
#include "platform/error.h"

namespace uvec {
namespace {

struct LibraryCloser {
  void operator()(void* library) const { dlclose(library); }
};

struct Candidate {
  std::unique_ptr<void, LibraryCloser> library;
  Nvrtc nvrtc;
};

// Returns why the library will not do, or nothing.
std::string examine(const std::string& file, Candidate& candidate, CompileTarget target) {
  Nvrtc& nvrtc = candidate.nvrtc;
#define X(name, ...)                                                                                  \
  nvrtc.name = reinterpret_cast<decltype(nvrtc.name)>(dlsym(candidate.library.get(), "nvrtc" #name)); \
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
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(nvrtc.Version), &info);
  nvrtc.file = info.dli_fname;
  return "";
}

Candidate search(CompileTarget target) {
  std::vector<Candidate> opened;  // all stay open until the choice is made, so that each is examined once
  Candidate best;
  std::string tried;
  std::set<void*> seen;
  for (const auto& place : nvrtcPlaces()) {
    const auto files = expandPlace(place);
    if (files.empty()) tried += concat("\n  ", place, ": no such file");
    for (const auto& file : files) {
      Candidate& next = opened.emplace_back();
      next.library.reset(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL));
      if (next.library && !seen.insert(next.library.get()).second) continue;
      const std::string problem = next.library ? examine(file, next, target) : dlerror();
      const auto version = [](const Candidate& each) { return std::pair(each.nvrtc.major, each.nvrtc.minor); };
      if (!problem.empty()) {
        tried += "\n  " + problem;
      } else if (version(next) > version(best)) {
        std::swap(next, best);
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
  std::map<std::pair<int, int>, Candidate> byTarget;
};

}  // namespace

const Nvrtc& chooseNvrtc(CompileTarget target) {
  auto& choices = immortal<Choices>();
  Lock lock(choices.mutex);
  const std::pair key(target.architecture, target.driverMajor);
  if (const auto known = choices.byTarget.find(key); known != choices.byTarget.end()) return known->second.nvrtc;
  Nvrtc& nvrtc = choices.byTarget.emplace(key, search(target)).first->second.nvrtc;
  const std::string folder = nvrtc.file.substr(0, nvrtc.file.rfind('/'));
  // NVRTC opens this by name, which fails off the loader's path unless it is open already.
  dlopen(concat(folder, "/libnvrtc-builtins.so.", nvrtc.major, ".", nvrtc.minor).c_str(), RTLD_NOW | RTLD_LOCAL);
  nvrtc.headerFolders = findHeaderFolders(folder, nvrtc.major);
  return nvrtc;
}

}  // namespace uvec
