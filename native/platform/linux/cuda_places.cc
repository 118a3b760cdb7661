#include "platform/cuda_places.h"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "platform/error.h"
#include "platform/process.h"

namespace uvec {
namespace {

// The roots under which pip may have put NVIDIA's wheels.
std::vector<std::string> pythonPrefixes() {
  std::vector<std::string> prefixes{environmentVariable("VIRTUAL_ENV"), environmentVariable("CONDA_PREFIX")};
  std::istringstream path(environmentVariable("PATH"));
  for (std::string folder; std::getline(path, folder, ':');) {
    if (folder.ends_with("/bin") && access((folder + "/python3").c_str(), X_OK) == 0) {
      prefixes.push_back(folder.substr(0, folder.size() - 4));
    }
  }
  prefixes.insert(prefixes.end(), {environmentVariable("HOME") + "/.local", "/usr/local"});
  return prefixes;
}

}  // namespace

const char* const kDriverLibrary = "libcuda.so.1";

std::vector<std::string> installationRoots() {
  std::vector<std::string> roots;
  const auto add = [&](const std::string& prefix, const char* rest) {
    if (prefix.starts_with('/') && std::ranges::count(roots, prefix + rest) == 0) roots.push_back(prefix + rest);
  };
  for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) add(environmentVariable(name), "");
  for (const char* root : {"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda"}) add(root, "");
  for (const auto& prefix : pythonPrefixes()) add(prefix, "/lib/python3*/*-packages/nvidia/cu*");
  return roots;
}

std::vector<std::string> usualNvrtcPlaces() {
  std::vector<std::string> places{"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"};
  for (const auto& root : installationRoots()) places.push_back(root + "/lib*/libnvrtc.so.*");
  return places;
}

std::string builtinsLibrary(int major, int minor) { return concat("libnvrtc-builtins.so.", major, ".", minor); }

std::vector<std::string> matchPaths(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

}  // namespace uvec
