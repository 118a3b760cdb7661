#include "platform/pages.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <utility>

#include "platform/error.h"
#include "platform/executor.h"

namespace uvec {
namespace {

constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, from Linux 5.14; older kernels refuse it, harmlessly

constexpr int kDontUnmap = 4;  // MREMAP_DONTUNMAP, from Linux 5.7

constexpr int kFixedUnlessTaken = 0x100000;  // MAP_FIXED_NOREPLACE, from Linux 4.17

std::atomic<bool> failsNextMove;

size_t systemPage() { return sysconf(_SC_PAGESIZE); }
size_t wholePages(size_t bytes) { return roundUp(bytes, systemPage()); }

size_t limitOn(decltype(RLIMIT_AS) resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? SIZE_MAX : limit.rlim_cur;
}

std::byte* mapPages(size_t bytes, Pages::Kind kind) {
  const bool sparse = kind == Pages::Kind::Sparse;
  const bool huge = !sparse && bytes > Pages::kHugePage;
  const size_t slack = huge ? Pages::kHugePage : 0;
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (kind == Pages::Kind::Dense ? 0 : MAP_NORESERVE);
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

// The system refuses to extend a range with EFAULT if it spans several of its mappings, and with ENOMEM if it only
// lacks the room.
bool isOneMapping(std::byte* start, size_t bytes) {
  if (mremap(start, bytes, bytes + systemPage(), 0) == MAP_FAILED) return errno == ENOMEM;
  munmap(start + bytes, systemPage());
  return true;
}

// If this returns false, both ranges are still mapped, and the source has its contents.
bool remap(std::byte* target, std::byte* source, size_t bytes) {
  // Before Linux 6.17, a move unmaps its target and only then refuses a source of several mappings. Another thread
  // could be given the addresses of that hole, so the source is looked at first.
  if (!isOneMapping(source, bytes)) return false;
  if (failsNextMove.exchange(false)) {
    munmap(target, bytes);
  } else if (mremap(source, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED | kDontUnmap, target) != MAP_FAILED) {
    return true;
  }
  // A system that is short of memory can leave the hole too.
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | kFixedUnlessTaken;
  if (void* filled = mmap(target, bytes, PROT_READ | PROT_WRITE, flags, -1, 0); filled == target) {
    madvise(target, bytes, MADV_HUGEPAGE);
    madvise(target, bytes, MADV_DONTFORK);
  } else if (filled != MAP_FAILED) {
    munmap(filled, bytes);  // there was no hole, and the system has taken the address for a hint
  }
  return false;
}

}  // namespace

size_t systemBytes() {
  static const size_t bytes = sysconf(_SC_PHYS_PAGES) * systemPage();
  return bytes;
}

size_t addressLimit() { return limitOn(RLIMIT_AS); }

bool areAddressesLimited() {
  int overcommitMode = 0;
  std::ifstream("/proc/sys/vm/overcommit_memory") >> overcommitMode;
  return overcommitMode == 2 || addressLimit() != SIZE_MAX || limitOn(RLIMIT_DATA) != SIZE_MAX;
}

bool isMapped(uint64_t address) { return msync(toPointer(roundDown(address, systemPage())), 1, MS_ASYNC) == 0; }

Pages::Pages(size_t bytes, Kind kind) : size_(bytes) {
  if (mapped()) {
    data_ = mapPages(wholePages(bytes), kind);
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

void Pages::populate(Range range, size_t threads) {
  constexpr size_t kChunk = 8 * MiB;
  if (!mapped()) return;
  parallelFor(divideUp(range.size(), kChunk), threads, [&](size_t index) {
    const size_t begin = range.begin + index * kChunk, end = std::min(begin + kChunk, range.end);
    // The system call holds the process's mmap lock, for which the event loop waits whenever it starts a thread or
    // grows its heap. A fault does not, so huge pages are taken that way, and the call is left with little to do.
    for (size_t at = begin; at < end; at += kHugePage) touch(data_ + at);
    madvise(data_ + begin, end - begin, kPopulateWrite);
  });
}

void Pages::discard(Range range) {
  Range inner{wholePages(range.begin), roundDown(range.end, systemPage())};
  if (!mapped() || inner.begin >= inner.end) inner = {range.end, range.end};
  std::memset(data_ + range.begin, 0, inner.begin - range.begin);
  std::memset(data_ + inner.end, 0, range.end - inner.end);
  if (!inner.empty()) madvise(data_ + inner.begin, inner.size(), MADV_DONTNEED);
}

void Pages::discard() {
  if (std::exchange(showsFile_, false)) {
    mmap(data_, size_, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  } else if (mapped()) {
    discard({0, size_});
  }
}

bool Pages::mapFile(int descriptor) {
  if (!mapped() || size_ % kLeastMapped != 0) return false;
  showsFile_ = true;
  if (mmap(data_, size_, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_SHARED, descriptor, 0) == MAP_FAILED) {
    discard();  // the refusal may have left a hole
    return false;
  }
  madvise(data_, size_, MADV_DONTFORK);
  return true;
}

void movePages(std::byte* target, std::byte* source, size_t bytes) {
  constexpr size_t kChunk = 64 * MiB;  // a call moves only what lies in one of the system's mappings
  // Less than this may be part of the heap.
  const bool isMovable = bytes >= 64 * KiB && (toAddress(target) | toAddress(source) | bytes) % systemPage() == 0;
  for (size_t at = 0; at < bytes; at += kChunk) {
    const size_t size = std::min(kChunk, bytes - at);
    if (!isMovable || !remap(target + at, source + at, size)) moveBytes(target + at, source + at, size);
  }
}

void failNextPageMove() { failsNextMove = true; }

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
