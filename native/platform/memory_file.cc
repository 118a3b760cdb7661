#include "platform/memory_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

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

Descriptor createMemoryFile(size_t bytes) {
  Descriptor file = checkOpened(syscall(SYS_memfd_create, "uvec", kCloseOnExec | kAllowSealing));
  if (ftruncate(file.get(), bytes) != 0 || fcntl(file.get(), kAddSeals, kSealSeals | kSealShrink | kSealGrow) != 0)
    fail("OUT_OF_MEMORY", "the system refused ", formatBytes(bytes), " of shared memory: ", std::strerror(errno), ".");
  return file;
}

size_t memoryFileBytes(int descriptor) {
  struct stat status;
  const int seals = fcntl(descriptor, kGetSeals);
  return seals >= 0 && seals & kSealShrink && fstat(descriptor, &status) == 0 ? status.st_size : 0;
}

Descriptor duplicate(int descriptor) { return checkOpened(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)); }

}  // namespace uvec
