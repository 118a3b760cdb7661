#include "platform/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "platform/error.h"
#include "platform/mappings.h"
#include "platform/posix/descriptors.h"

namespace uvec {
namespace {

// The oldest C library that the addon supports declares none of these.
constexpr unsigned kCloseOnExec = 1, kAllowSealing = 2;
constexpr int kAddSeals = 1033, kGetSeals = 1034;
constexpr int kSealSeals = 1, kSealShrink = 2, kSealGrow = 4;

}  // namespace

const bool kCanShareMemory = true;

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

void hideFromChildProcesses(const Descriptor& file) { fcntl(file.get(), F_SETFD, FD_CLOEXEC); }

bool mapFileOver(std::byte* data, size_t bytes, int descriptor) {
  if (mmap(data, bytes, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_SHARED, descriptor, 0) == MAP_FAILED) return false;
  madvise(data, bytes, MADV_DONTFORK);
  return true;
}

void unmapFile(std::byte* data, size_t bytes) {
  mmap(data, bytes, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

}  // namespace uvec
