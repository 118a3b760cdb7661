#include "platform/cuda_places.h"

namespace uvec {

const char* const kDriverLibrary = nullptr;

std::vector<std::string> installationRoots() { return {}; }
std::vector<std::string> usualNvrtcPlaces() { return {}; }
std::string builtinsLibrary(int, int) { return ""; }
std::vector<std::string> matchPaths(const std::string&) { return {}; }

}  // namespace uvec
