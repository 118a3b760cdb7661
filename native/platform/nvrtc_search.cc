#include "platform/nvrtc_search.h"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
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

// Patterns for the roots of toolkits, of conda environments and of NVIDIA's pip wheels.
std::vector<std::string> installationRoots() {
  std::vector<std::string> roots;
  const auto add = [&](const std::string& prefix, const char* rest) {
    // Only absolute roots: nothing must ever be loaded from whichever folder the program was started in.
    if (prefix.starts_with('/') && std::ranges::count(roots, prefix + rest) == 0) roots.push_back(prefix + rest);
  };
  for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) add(variable(name), "");
  for (const char* root : {"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda"}) add(root, "");
  for (const auto& prefix : pythonPrefixes()) add(prefix, "/lib/python3*/*-packages/nvidia/cu*");
  return roots;
}

bool holds(const std::string& folder, const char* header) { return access((folder + "/" + header).c_str(), R_OK) == 0; }

// The major version of CUDA whose runtime headers are in the folder, or 0 if none are.
int runtimeMajorIn(const std::string& folder) {
  constexpr std::string_view kDefinition = "#define CUDART_VERSION";
  std::ifstream file(folder + "/cuda_runtime_api.h");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(kDefinition)) return std::atoi(&line[kDefinition.size()]) / 1000;
  }
  return 0;
}

void addIncludeFolders(const std::string& root, std::vector<std::string>& folders) {
  for (const char* pattern : {"/targets/*/include", "/include"}) {
    for (const auto& folder : expandPlace(root + pattern)) folders.push_back(folder);
  }
}

}  // namespace

std::vector<std::string> nvrtcPlaces() {
  if (const std::string chosen = variable("UVEC_NVRTC"); !chosen.empty()) return {chosen};
  std::vector<std::string> places{"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"};
  for (const auto& root : installationRoots()) places.push_back(root + "/lib*/libnvrtc.so.*");
  return places;
}

std::vector<std::string> findHeaderFolders(const std::string& libraryFolder, int major) {
  std::vector<std::string> candidates, others;
  addIncludeFolders(libraryFolder + "/..", candidates);
  addIncludeFolders(libraryFolder + "/../../cuda_*", candidates);  // pip's wheels for CUDA 12, one beside the other
  for (const auto& root : installationRoots()) addIncludeFolders(root, others);
  others.push_back("/usr/include");  // Debian's and Ubuntu's own packages
  std::vector<std::pair<int, std::string>> ranked;
  for (auto& folder : others) {
    const int found = runtimeMajorIn(folder);
    ranked.emplace_back(found == major ? 0 : found == 0 ? 1 : 2, std::move(folder));
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<int, std::string>::first);
  for (auto& [rank, folder] : ranked) candidates.push_back(std::move(folder));

  std::vector<const char*> wanted{"cuda_fp16.h", "crt/host_defines.h", "cuda/std/type_traits", "cub/cub.cuh",
                                  "curand_kernel.h"};
  std::vector<std::string> folders;
  for (const std::string& candidate : candidates) {
    for (const std::string& folder : {candidate, candidate + "/cccl"}) {  // where libcu++ and CUB are from CUDA 13
      if (std::erase_if(wanted, [&](const char* header) { return holds(folder, header); }) > 0)
        folders.push_back(folder);
    }
  }
  folders.push_back(libraryFolder + "/../include");  // other libraries' headers, in a toolkit or a conda environment
  return folders;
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
