// Where NVRTC may be.
#pragma once

#include <string>
#include <vector>

namespace uvec {

// Names for dlopen and glob patterns, best first.
std::vector<std::string> nvrtcPlaces();

// The files that match a pattern, highest version first. A bare library name matches itself.
std::vector<std::string> expandPlace(const std::string& pattern);

}  // namespace uvec
