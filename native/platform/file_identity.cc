#include "platform/file_identity.h"

#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "platform/error.h"

namespace uvec {

std::string identifyFile(std::string path) {
  constexpr int kMostLinks = 40;  // as in Linux
  const auto folder = [&] { return path.substr(0, path.rfind('/') + 1); };
  char link[PATH_MAX];
  for (int links = 0; links < kMostLinks; ++links) {
    const ssize_t length = readlink(path.c_str(), link, sizeof link);
    if (length <= 0) break;
    path = (link[0] == '/' ? "" : folder()) + std::string(link, length);
  }
  struct stat status;
  if (stat(folder().c_str(), &status) != 0) return path;
  return concat(status.st_dev, ":", status.st_ino, "/", path.substr(folder().size()));
}

}  // namespace uvec
