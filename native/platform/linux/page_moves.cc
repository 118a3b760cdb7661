#include <sys/mman.h>

#include <atomic>
#include <cerrno>

#include "platform/executor.h"
#include "platform/mappings.h"

namespace uvec {
namespace {

constexpr int kDontUnmap = 4;                // MREMAP_DONTUNMAP, from Linux 5.7
constexpr int kFixedUnlessTaken = 0x100000;  // MAP_FIXED_NOREPLACE, from Linux 4.17

std::atomic<bool> failsNextMove;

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

}  // namespace uvec
