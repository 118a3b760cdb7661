#include "platform/nvrtc_search.h"

#include <algorithm>
#include <cstdlib>

#include "platform/cuda_places.h"
#include "platform/files.h"
#include "platform/process.h"

namespace uvec {
namespace {

bool holds(const std::string& folder, const char* header) { return bool(openForReading(folder + "/" + header)); }

// The major version of CUDA whose runtime headers are in the folder, or 0 if none are.
int runtimeMajorIn(const std::string& folder) {
  constexpr std::string_view kDefinition = "#define CUDART_VERSION";
  const std::string text = readWholeFile(folder + "/cuda_runtime_api.h").value_or("");
  const size_t at = text.find(kDefinition);
  return at == text.npos ? 0 : std::atoi(&text[at + kDefinition.size()]) / 1000;
}

void addIncludeFolders(const std::string& root, std::vector<std::string>& folders) {
  for (const char* pattern : {"/targets/*/include", "/include"}) {
    for (const auto& folder : expandPlace(root + pattern)) folders.push_back(folder);
  }
}

}  // namespace

std::vector<std::string> nvrtcPlaces() {
  const std::string chosen = environmentVariable("UVEC_NVRTC");
  return chosen.empty() ? usualNvrtcPlaces() : std::vector{chosen};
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
  if (pattern.find_first_of("/\\") == std::string::npos) return {pattern};
  std::vector<std::string> files = matchPaths(pattern);
  std::reverse(files.begin(), files.end());
  return files;
}

}  // namespace uvec
