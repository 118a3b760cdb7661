#include "driver/nvrtc_search.h"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

namespace uvec {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

// The roots under which pip may have put NVIDIA's wheels.
std::vector<std::string> pythonPrefixes() {
  std::vector<std::string> prefixes{variable("VIRTUAL_ENV"), variable("CONDA_PREFIX")};
  std::istringstream path(variable("PATH"));
  for (std::string folder; std::getline(path, folder, ':');) {
    if (folder.ends_with("/bin") && access((folder + "/python3").c_str(), X_OK) == 0) {
      prefixes.push_back(folder.substr(0, folder.size() - 4));
    }
  }
  prefixes.insert(prefixes.end(), {variable("HOME") + "/.local", "/usr/local"});
  return prefixes;
}

}  // namespace

std::vector<std::string> nvrtcPlaces() {
  if (const std::string chosen = variable("UVEC_NVRTC"); !chosen.empty()) return {chosen};

  std::vector<std::string> places{"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"};
  const auto add = [&](const std::string& root, const char* folder) {
    // Only absolute roots: a library must never be loaded from whichever folder the program was started in.
    const std::string place = root + folder + "/libnvrtc.so.*";
    if (root.starts_with('/') && std::find(places.begin(), places.end(), place) == places.end())
      places.push_back(place);
  };
  for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) add(variable(name), "/lib*");
  add("/usr/local/cuda", "/lib*");
  for (const auto& prefix : pythonPrefixes()) add(prefix, "/lib/python3*/*-packages/nvidia/cu*/lib");
  return places;
}

std::vector<std::string> expandPlace(const std::string& pattern) {
  if (pattern.find('/') == std::string::npos) return {pattern};
  glob_t found{};
  std::vector<std::string> files;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) files.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::reverse(files.begin(), files.end());
  return files;
}

}  // namespace uvec
