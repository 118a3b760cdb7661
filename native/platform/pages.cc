#include "platform/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "platform/error.h"
#include "platform/executor.h"

namespace uvec {
namespace {

constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, from Linux 5.14; older kernels refuse it, harmlessly

size_t wholePages(size_t bytes) { return roundUp(bytes, sysconf(_SC_PAGESIZE)); }

std::byte* mapPages(size_t bytes, bool sparse) {
  const bool huge = !sparse && bytes > Pages::kHugePage;
  const size_t slack = huge ? Pages::kHugePage : 0;
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (sparse ? MAP_NORESERVE : 0);
  void* mapping = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;

  auto* data = static_cast<std::byte*>(mapping);
  if (huge) {
    const size_t head = roundUp(toAddress(data), slack) - toAddress(data);
    if (head > 0) munmap(data, head);
    data += head;
    munmap(data + bytes, slack - head);
    madvise(data, bytes, MADV_HUGEPAGE);
  }
  if (sparse) madvise(data, bytes, MADV_NOHUGEPAGE);
  madvise(data, bytes, MADV_DONTFORK);  // or starting a child process takes a second per pinned GiB
  return data;
}

// A write that changes nothing, whatever other threads are writing.
__attribute__((no_sanitize("thread"))) void touch(std::byte* byte) {
  __atomic_fetch_or(reinterpret_cast<volatile char*>(byte), 0, __ATOMIC_RELAXED);
}

}  // namespace

Pages::Pages(size_t bytes, bool sparse) : size_(bytes) {
  if (mapped()) {
    data_ = mapPages(wholePages(bytes), sparse);
  } else if ((data_ = static_cast<std::byte*>(std::aligned_alloc(256, roundUp(bytes, 256))))) {
    std::memset(data_, 0, bytes);
  }
  if (!data_) fail("OUT_OF_MEMORY", "the system refused ", formatBytes(bytes), " of host memory. Dispose vectors.");
}

Pages::~Pages() {
  if (mapped()) {
    munmap(data_, wholePages(size_));
  } else {
    std::free(data_);
  }
}

void Pages::populate() {
  constexpr size_t kChunk = 8 * MiB;
  if (!mapped()) return;
  parallelFor(divideUp(size_, kChunk), 4, [&](size_t index) {
    const size_t begin = index * kChunk, end = std::min(begin + kChunk, size_);
    // The system call holds the process's mmap lock, for which the event loop waits whenever it starts a thread or
    // grows its heap. A fault does not, so huge pages are taken that way, and the call is left with little to do.
    for (size_t at = begin; at < end; at += kHugePage) touch(data_ + at);
    madvise(data_ + begin, end - begin, kPopulateWrite);
  });
}

void Pages::discard() {
  if (mapped()) madvise(data_, size_, MADV_DONTNEED);
}

void PageIndex::add(const std::shared_ptr<Pages>& pages) {
  Lock lock(mutex_);
  byAddress_[toAddress(pages->data())] = pages;
}

std::shared_ptr<Pages> PageIndex::remove(uint64_t address) {
  Lock lock(mutex_);
  const auto node = byAddress_.extract(address);
  return node ? node.mapped() : nullptr;
}

std::shared_ptr<Pages> PageIndex::find(uint64_t address, size_t bytes) {
  Lock lock(mutex_);
  auto found = byAddress_.upper_bound(address);
  if (found == byAddress_.begin()) return nullptr;
  --found;
  const size_t offset = address - found->first, size = found->second->size();
  return offset <= size && bytes <= size - offset ? found->second : nullptr;
}

}  // namespace uvec
