#include "memory/arena.h"

#include <utility>

#include "memory/marker.h"
#include "platform/error.h"

namespace uvec {

struct Arena::Piece : Memory {
  Piece(std::shared_ptr<Arena> from, size_t pieceOffset, size_t pieceSize)
      : arena(std::move(from)), backing(arena->backing_), offset(pieceOffset), size(pieceSize) {
    const Memory& whole = backing->memory();
    address = whole.address + offset;
    gpu = whole.gpu;
    block = whole.block;
  }
  void abandon(Events& work) override {
    for (const EventPtr& event : inherited) addEvent(work, event);
    for (const EventPtr& event : work) backing->outlast(event);
    if (marksFreedMemory && (!gpu || gpu->runsOnHost) && allEnded(work)) markFreed(address, size);
    arena->giveBack(offset, size, std::exchange(work, {}));
  }
  Events takeInherited() override { return std::exchange(inherited, {}); }

  Events inherited;
  std::shared_ptr<Arena> arena;
  std::shared_ptr<Allocation> backing;
  size_t offset, size;
};

Arena::Arena(std::shared_ptr<Allocation> backing, size_t bytesPerBlock)
    : MemoryResource(backing->device),
      bytes(backing->countedBytes()),
      blockBytes(bytesPerBlock),
      id([] {
        static std::atomic<size_t> last;
        return ++last;
      }()),
      backing_(std::move(backing)) {
  backing_->addHolder();
}

MemoryPtr Arena::allocate(Caller&, size_t wanted) {
  const size_t size = roundUp(wanted, blockBytes);
  Lock lock(mutex_);
  if (!backing_) fail("DISPOSED", "the arena has been disposed.");
  if (Gpu* gpu = backing_->memory().gpu) gpu->check(cu::kSuccess, "an allocation");
  if (const auto offset = take(size)) {
    taken_ += size;
    auto piece = std::make_unique<Piece>(shared_from_this(), *offset, size);
    piece->inherited = inherit({*offset, *offset + size});
    return piece;
  }
  Error error("OUT_OF_MEMORY",
              concat("cannot allocate ", formatBytes(size), " in an arena of ", formatBytes(bytes), " on ",
                     deviceName(device), ": ", formatBytes(bytes - taken_), " are free, and the largest gap is ",
                     formatBytes(largestGap()), ". Dispose vectors in it, or make a larger arena."));
  if (size <= bytes) error.fullDevice = Error::kFullArena + device;
  throw error;
}

std::optional<size_t> Arena::take(size_t size) {
  const auto fit = gapsBySize_.lower_bound({size, 0});
  if (fit == gapsBySize_.end()) {
    if (size > bytes - top_) return std::nullopt;
    top_ += size;
    peak_ = std::max(peak_, top_);
    return top_ - size;
  }
  const auto [gapSize, offset] = *fit;
  removeGap(gapSizes_.find(offset));
  if (gapSize > size) {
    gapSizes_[offset + size] = gapSize - size;
    gapsBySize_.insert({gapSize - size, offset + size});
  }
  return offset;
}

Events Arena::inherit(Range range) {
  while (!recentlyUsed_.empty() && allEnded(recentlyUsed_.front().second)) recentlyUsed_.pop_front();
  Events work;
  std::erase_if(recentlyUsed_, [&](const auto& entry) {
    const auto& [used, events] = entry;
    if (!used.overlaps(range)) return false;
    for (const EventPtr& event : events) addEvent(work, event);
    return range.begin <= used.begin && used.end <= range.end;
  });
  return work;
}

void Arena::giveBack(size_t offset, size_t size, Events work) {
  Lock lock(mutex_);
  if (!allEnded(work)) recentlyUsed_.emplace_back(Range{offset, offset + size}, std::move(work));
  taken_ -= size;
  if (const auto after = gapSizes_.find(offset + size); after != gapSizes_.end()) {
    size += after->second;
    removeGap(after);
  }
  if (auto before = gapSizes_.lower_bound(offset); before != gapSizes_.begin()) {
    if (--before; before->first + before->second == offset) {
      offset = before->first;
      size += before->second;
      removeGap(before);
    }
  }
  if (offset + size == top_) {
    top_ = offset;
  } else {
    gapSizes_[offset] = size;
    gapsBySize_.insert({size, offset});
  }
}

void Arena::removeGap(std::map<size_t, size_t>::iterator gap) {
  gapsBySize_.erase({gap->second, gap->first});
  gapSizes_.erase(gap);
}

size_t Arena::largestGap() const {
  return std::max(bytes - top_, gapsBySize_.empty() ? 0 : gapsBySize_.rbegin()->first);
}

void Arena::dispose() {
  std::shared_ptr<Allocation> dropped;  // outlives the lock
  Lock lock(mutex_);
  dropped.swap(backing_);
}

bool Arena::disposed() {
  Lock lock(mutex_);
  return !backing_;
}

bool Arena::pin(Gpu& gpu, Events& blockers) {
  Lock lock(mutex_);
  return !backing_ || backing_->memory().block->pin(gpu, blockers) != Pinning::Busy;
}

bool Arena::usable() {
  Lock lock(mutex_);
  return backing_ && !(backing_->memory().gpu && backing_->memory().gpu->lost());
}

Arena::Stats Arena::stats() {
  Lock lock(mutex_);
  return {taken_, largestGap(), peak_};
}

}  // namespace uvec
