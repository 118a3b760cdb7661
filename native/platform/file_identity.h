// Telling whether two paths lead to one file.
#pragma once

#include <string>

namespace uvec {

// A text that is equal for all absolute paths that lead to one name in one folder, through any links and mounts. The
// file need not exist, and may be replaced. This waits for the file system.
std::string identifyFile(std::string path);

}  // namespace uvec
