// Where this system has NVIDIA's driver and toolkits. Paths have forward slashes, and `*` stands for any part of a
// name.
#pragma once

#include <string>
#include <vector>

namespace uvec {

// The name of the driver's library. It is null on a system for which there is no CUDA.
extern const char* const kDriverLibrary;

// Patterns for the roots of toolkits, of conda environments and of NVIDIA's pip wheels. All are absolute, since nothing
// must ever be loaded from whichever folder the program was started in.
std::vector<std::string> installationRoots();
// Library names and patterns, best first.
std::vector<std::string> usualNvrtcPlaces();
// The name of the library of NVRTC's built-in headers, which lies in NVRTC's folder.
std::string builtinsLibrary(int major, int minor);

// The files and folders that match a pattern, in ascending order.
std::vector<std::string> matchPaths(const std::string& pattern);

}  // namespace uvec
