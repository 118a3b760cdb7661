#include "platform/pages.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "platform/error.h"
#include "platform/executor.h"
#include "platform/mappings.h"

namespace uvec {
namespace {

constexpr std::align_val_t kAlignment{256};

size_t wholePages(size_t bytes) { return roundUp(bytes, systemPage()); }

// A write that changes nothing, whatever other threads are writing.
__attribute__((no_sanitize("thread"))) void touch(std::byte* byte) {
  __atomic_fetch_or(reinterpret_cast<volatile char*>(byte), 0, __ATOMIC_RELAXED);
}

}  // namespace

Pages::Pages(size_t bytes, Kind kind) : size_(bytes) {
  if (mapped()) {
    data_ = mapPages(wholePages(bytes), kind);
  } else if ((data_ = static_cast<std::byte*>(operator new(roundUp(bytes, 256), kAlignment, std::nothrow)))) {
    std::memset(data_, 0, bytes);
  }
  if (!data_) fail("OUT_OF_MEMORY", "the system refused ", formatBytes(bytes), " of host memory. Dispose vectors.");
}

Pages::~Pages() {
  if (mapped()) {
    unmapPages(data_, wholePages(size_));
  } else {
    operator delete(data_, kAlignment);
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
    faultIn(data_ + begin, end - begin);
  });
}

void Pages::discard(Range range) {
  Range inner{wholePages(range.begin), roundDown(range.end, systemPage())};
  if (!mapped() || inner.begin >= inner.end) inner = {range.end, range.end};
  std::memset(data_ + range.begin, 0, inner.begin - range.begin);
  std::memset(data_ + inner.end, 0, range.end - inner.end);
  if (!inner.empty()) dropPages(data_ + inner.begin, inner.size());
}

void Pages::discard() {
  if (std::exchange(showsFile_, false)) {
    unmapFile(data_, size_);
  } else if (mapped()) {
    discard({0, size_});
  }
}

bool Pages::mapFile(int descriptor) {
  if (!mapped() || size_ % kLeastMapped != 0) return false;
  showsFile_ = true;
  if (!mapFileOver(data_, size_, descriptor)) discard();
  return showsFile_;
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
