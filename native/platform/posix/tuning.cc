#include "platform/posix/tuning.h"

#include <sys/mman.h>

#include "platform/files.h"
#include "platform/mappings.h"

namespace uvec {

void nameThisThread(const char*) {}
void adviseMapping(std::byte*, size_t, Pages::Kind) {}
bool refusesOvercommit() { return false; }
void faultIn(std::byte*, size_t) {}
void Descriptor::startWriteBack(size_t, size_t) const {}

// On macOS, pages keep their contents after MADV_DONTNEED. A new mapping replaces the old one in one step.
void dropPages(std::byte* data, size_t bytes) {
  const int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  if (mmap(data, bytes, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED) std::fill_n(data, bytes, std::byte{0});
}

}  // namespace uvec
