#include "platform/cuda_places.h"

#include <windows.h>

#include <algorithm>
#include <memory>
#include <sstream>

#include "platform/error.h"
#include "platform/process.h"
#include "platform/windows/text.h"

namespace uvec {
namespace {

std::string pathIn(const char* variable) { return withForwardSlashes(environmentVariable(variable)); }

void addIfAbsolute(std::vector<std::string>& patterns, const std::string& prefix, const std::string& rest) {
  const bool isAbsolute = prefix.find(":/") == 1 || prefix.starts_with("//");
  if (isAbsolute && std::ranges::count(patterns, prefix + rest) == 0) patterns.push_back(prefix + rest);
}

}  // namespace

const char* const kDriverLibrary = "nvcuda.dll";

std::vector<std::string> installationRoots() {
  std::vector<std::string> roots;
  for (const char* name : {"CUDA_HOME", "CUDA_PATH"}) addIfAbsolute(roots, pathIn(name), "");
  addIfAbsolute(roots, pathIn("CONDA_PREFIX"), "/Library");
  addIfAbsolute(roots, pathIn("ProgramFiles"), "/NVIDIA GPU Computing Toolkit/CUDA/v*");
  for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX"})
    addIfAbsolute(roots, pathIn(name), "/Lib/site-packages/nvidia/cu*");
  addIfAbsolute(roots, pathIn("LOCALAPPDATA"), "/Programs/Python/Python3*/Lib/site-packages/nvidia/cu*");
  addIfAbsolute(roots, pathIn("APPDATA"), "/Python/Python3*/site-packages/nvidia/cu*");
  return roots;
}

std::vector<std::string> usualNvrtcPlaces() {
  const std::string name = "/nvrtc64_*_0.dll";
  std::vector<std::string> places;
  for (const auto& root : installationRoots()) {
    for (const char* folder : {"/bin", "/bin/x*64"})
      addIfAbsolute(places, root, folder + name);  // the second from CUDA 13
  }
  std::istringstream path(pathIn("PATH"));
  for (std::string folder; std::getline(path, folder, ';');) {
    if (!matchPaths(folder + name).empty()) addIfAbsolute(places, folder, name);
  }
  return places;
}

std::string builtinsLibrary(int major, int minor) { return concat("nvrtc-builtins64_", major, minor, ".dll"); }

// The system matches a `*` only in the last name of a path, so this takes one at a time.
std::vector<std::string> matchPaths(const std::string& pattern) {
  const std::string path = withForwardSlashes(pattern);
  const size_t star = path.find('*');
  if (star == path.npos) {
    if (GetFileAttributesW(toWide(path).c_str()) == INVALID_FILE_ATTRIBUTES) return {};
    return {path};
  }
  const size_t begin = path.rfind('/', star) + 1, end = std::min(path.find('/', star), path.size());
  WIN32_FIND_DATAW entry;
  const HANDLE first = FindFirstFileW(toWide(path.substr(0, end)).c_str(), &entry);
  if (first == INVALID_HANDLE_VALUE) return {};
  const std::unique_ptr<void, decltype(&FindClose)> search(first, FindClose);
  std::vector<std::string> paths;
  do {
    if (entry.cFileName[0] == L'.') continue;
    for (auto& found : matchPaths(path.substr(0, begin) + fromWide(entry.cFileName) + path.substr(end)))
      paths.push_back(std::move(found));
  } while (FindNextFileW(first, &entry));
  std::ranges::sort(paths);
  return paths;
}

}  // namespace uvec
