#include "platform/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstring>

#include "platform/error.h"

namespace uvec {
namespace {

// The oldest C library that the addon supports declares none of these.
constexpr unsigned kCloseOnExec = 1, kAllowSealing = 2;
constexpr int kAddSeals = 1033, kGetSeals = 1034;
constexpr int kSealSeals = 1, kSealShrink = 2, kSealGrow = 4;

Descriptor checkOpened(long number) {
  if (number < 0) fail("LIMIT", "the system refused a file descriptor: ", std::strerror(errno), ". Raise `ulimit -n`.");
  return Descriptor(static_cast<int>(number));
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

int64_t Descriptor::readAt(std::span<std::byte> bytes, size_t position) const {
  return pread(number_, bytes.data(), bytes.size(), position);
}

int64_t Descriptor::writeAt(std::span<const std::byte> bytes, size_t position) const {
  return pwrite(number_, bytes.data(), bytes.size(), position);
}

void Descriptor::startWriteBack(size_t position, size_t bytes) const {
  sync_file_range(number_, position, bytes, SYNC_FILE_RANGE_WRITE);
}

bool Descriptor::describe(FileStatus& status) const {
  struct stat found;
  if (fstat(number_, &found) != 0) return false;
  status.kind = S_ISREG(found.st_mode)   ? FileStatus::kRegular
                : S_ISDIR(found.st_mode) ? FileStatus::kFolder
                                         : FileStatus::kSpecial;
  status.bytes = found.st_size;
  status.id = found.st_ino;
  status.writtenAtMicroseconds = uint64_t(found.st_mtim.tv_sec) * 1'000'000 + found.st_mtim.tv_nsec / 1000;
  return true;
}

bool Descriptor::resize(size_t bytes) const { return ftruncate(number_, bytes) == 0; }
bool Descriptor::tryLock() const { return flock(number_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }
void Descriptor::hideFromChildProcesses() const { fcntl(number_, F_SETFD, FD_CLOEXEC); }

Descriptor openForReading(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

Descriptor openForWriting(const std::string& path) {
  return Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
}

Descriptor duplicate(int descriptor) { return checkOpened(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)); }

Descriptor createMemoryFile(size_t bytes) {
  Descriptor file = checkOpened(syscall(SYS_memfd_create, "uvec", kCloseOnExec | kAllowSealing));
  if (!file.resize(bytes) || fcntl(file.get(), kAddSeals, kSealSeals | kSealShrink | kSealGrow) != 0)
    fail("OUT_OF_MEMORY", "the system refused ", formatBytes(bytes), " of shared memory: ", std::strerror(errno), ".");
  return file;
}

size_t memoryFileBytes(int descriptor) {
  struct stat status;
  const int seals = fcntl(descriptor, kGetSeals);
  return seals >= 0 && seals & kSealShrink && fstat(descriptor, &status) == 0 ? status.st_size : 0;
}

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
