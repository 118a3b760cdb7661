#include "platform/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "platform/error.h"
#include "platform/posix/descriptors.h"

namespace uvec {
namespace {

int64_t untilUninterrupted(auto call) {
  for (;;) {
    if (const int64_t count = call(); count >= 0 || errno != EINTR) return count;
  }
}

}  // namespace

int lastFileError() { return errno; }
std::string describeFileError(int error) { return std::strerror(error); }

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

int64_t Descriptor::readAt(std::span<std::byte> bytes, size_t position) const {
  return untilUninterrupted([&] { return pread(number_, bytes.data(), bytes.size(), position); });
}

int64_t Descriptor::writeAt(std::span<const std::byte> bytes, size_t position) const {
  return untilUninterrupted([&] { return pwrite(number_, bytes.data(), bytes.size(), position); });
}

bool Descriptor::describe(FileStatus& status) const {
  struct stat found;
  if (fstat(number_, &found) != 0) return false;
  status.kind = S_ISREG(found.st_mode)   ? FileStatus::kRegularFile
                : S_ISDIR(found.st_mode) ? FileStatus::kFolder
                                         : FileStatus::kSpecialFile;
  status.bytes = found.st_size;
  status.id = found.st_ino;
#if defined(__APPLE__)
  const timespec written = found.st_mtimespec;
#else
  const timespec written = found.st_mtim;
#endif
  status.writtenAtMicroseconds = uint64_t(written.tv_sec) * 1'000'000 + written.tv_nsec / 1000;
  return true;
}

bool Descriptor::resize(size_t bytes) const { return ftruncate(number_, bytes) == 0; }
bool Descriptor::tryLock() const { return flock(number_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

Descriptor openForReading(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

Descriptor openForWriting(const std::string& path) {
  return Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
}

Descriptor checkOpened(int number) {
  if (number < 0) fail("LIMIT", "the system refused a file descriptor: ", std::strerror(errno), ". Raise `ulimit -n`.");
  return Descriptor(number);
}

Descriptor duplicate(int descriptor) { return checkOpened(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)); }

bool renameOver(const std::string& from, const std::string& to) { return std::rename(from.c_str(), to.c_str()) == 0; }

bool copyAccessList(const std::string&, const std::string&) { return true; }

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
  std::string name = path.substr(folder().size());
#ifdef _PC_CASE_SENSITIVE
  // macOS's file systems ignore how an accent is encoded, so all names beyond ASCII count as one. Most ignore case too.
  const bool ignoresCase = pathconf(folder().c_str(), _PC_CASE_SENSITIVE) != 1;
  for (char& letter : name) letter = ignoresCase && letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  if (std::ranges::any_of(name, [](unsigned char letter) { return letter > 127; })) name.clear();
#endif
  return concat(status.st_dev, ":", status.st_ino, "/", name);
}

}  // namespace uvec
