#include "platform/posix/tuning.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include <fstream>

#include "platform/files.h"
#include "platform/mappings.h"

namespace uvec {

void nameThisThread(const char* name) { pthread_setname_np(pthread_self(), name); }

void adviseMapping(std::byte* data, size_t bytes, Pages::Kind kind) {
  if (kind == Pages::Kind::Sparse) {
    madvise(data, bytes, MADV_NOHUGEPAGE);
  } else if (bytes > Pages::kHugePage) {
    madvise(data, bytes, MADV_HUGEPAGE);
  }
  madvise(data, bytes, MADV_DONTFORK);  // or starting a child process takes a second per pinned GiB
}

bool refusesOvercommit() {
  int mode = 0;
  std::ifstream("/proc/sys/vm/overcommit_memory") >> mode;
  return mode == 2;
}

void faultIn(std::byte* data, size_t bytes) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, from Linux 5.14; older kernels refuse it, harmlessly
  madvise(data, bytes, kPopulateWrite);
}

void Descriptor::startWriteBack(size_t position, size_t bytes) const {
  sync_file_range(number_, position, bytes, SYNC_FILE_RANGE_WRITE);
}

void dropPages(std::byte* data, size_t bytes) { madvise(data, bytes, MADV_DONTNEED); }

}  // namespace uvec
