#include "memory/host_cache.h"

#include "memory/usage.h"
#include "platform/process.h"

namespace uvec {
namespace {

constexpr size_t kMaxCachedBlocks = 256;
// This much stays cached even at the limit, so that small vectors and staged copies do not pin a block each time.
constexpr size_t kAlwaysCached = 2 * Pages::kHugePage;

}  // namespace

void HostCache::add(BlockPtr block, size_t bytes) {
  if (bytes == 0 || bytes > mostBytes() || checking()) return;
  Lock lock(mutex_);
  bytes_ += bytes;
  entries_.push_front({std::move(block), bytes, false});
  lock.unlock();
  shrink(mostBytes());
}

HostCache::BlockPtr HostCache::take(const std::function<bool(const HostBlock&, size_t bytes)>& suits) {
  Lock lock(mutex_);
  const auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return !entry.isInUse && suits(*entry.block, entry.bytes); });
  if (found == entries_.end()) return nullptr;
  BlockPtr block = std::move(found->block);
  bytes_ -= found->bytes;
  entries_.erase(found);
  return block;
}

void HostCache::noteSpare(const BlockPtr& block, size_t bytes) {
  Lock lock(mutex_);
  if (const auto found = std::ranges::find(entries_, block, &Entry::block); found != entries_.end()) {
    bytes_ -= found->bytes;
    entries_.erase(found);
  }
  bytes_ += bytes;
  if (bytes > 0) entries_.push_front({block, bytes, true});
}

void HostCache::fit() {
  const Usage& usage = Usage::of(kHost);
  const size_t limit = std::min<size_t>(usage.limit(), availableBytes), used = usage.used();
  const size_t room = std::max(limit - std::min(limit, used), kAlwaysCached);
  if (bytes_ > room) shrink(room);
}

void HostCache::shrink(size_t limit) {
  std::list<Entry> dropped;
  Lock lock(mutex_);
  while (bytes_ > limit || entries_.size() > kMaxCachedBlocks) {
    bytes_ -= entries_.back().bytes;
    dropped.splice(dropped.end(), entries_, std::prev(entries_.end()));
  }
  lock.unlock();
  for (const Entry& entry : dropped) {
    if (entry.isInUse) entry.block->dropSpare();
  }
}

}  // namespace uvec
