// The search for NVRTC and CUDA's headers.
#pragma once

#include <string>
#include <vector>

namespace uvec {

// Returns library names and glob patterns, best first.
std::vector<std::string> nvrtcPlaces();

// The files that match a pattern, highest version first. A bare library name matches itself.
std::vector<std::string> expandPlace(const std::string& pattern);

// The folders that hold the headers of the runtime, of libcu++ and of CUB, which are separate packages. Those beside
// the library come first, then those of the same major version of CUDA, then any.
std::vector<std::string> findHeaderFolders(const std::string& libraryFolder, int major);

}  // namespace uvec
