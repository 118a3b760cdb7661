// Host blocks that are kept for reuse, since pinning costs as much as many copies.
#pragma once

#include <list>

#include "memory/host_block.h"

namespace uvec {

class HostCache : Immovable {
 public:
  using BlockPtr = std::shared_ptr<HostBlock>;

  // Keeps a block that holds `bytes`, if there is room.
  void add(BlockPtr block, size_t bytes);
  // The block that was freed last of those that `suits` accepts, or null.
  BlockPtr take(const std::function<bool(const HostBlock&, size_t bytes)>& suits);
  // Notes that a block in use has `bytes` that nobody needs. The block is asked to drop them when the cache shrinks.
  void noteSpare(const BlockPtr& block, size_t bytes);

  // Shrinks the cache to the room that mirrors leave under the host's limit and the cgroup's.
  void fit();
  void shrink(size_t limit);

  // The machine's memory, or the cgroup's.
  std::atomic<size_t> availableBytes = systemBytes();

 private:
  struct Entry {
    BlockPtr block;
    size_t bytes;
    bool isInUse;
  };

  size_t mostBytes() const { return std::min(4 * GiB, availableBytes / 16); }

  std::mutex mutex_;
  std::list<Entry> entries_;  // the most recently freed first
  std::atomic<size_t> bytes_ = 0;
};

inline HostCache& hostCache() { return immortal<HostCache>(); }

}  // namespace uvec
