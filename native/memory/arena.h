// One allocation, handed out in whole blocks. A request takes the smallest gap that fits, and extends the used part
// only if none does, so where it lands does not depend on the arena's size. Both take O(log n). Nor does it depend
// on timing: blocks come back at once, and their next holder inherits the work that is still queued on them.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "memory/allocation.h"

namespace uvec {

class Arena : public MemoryResource, public std::enable_shared_from_this<Arena> {
 public:
  struct Stats {
    size_t usedBytes, largestGapBytes, peakBytes;
  };

  Arena(std::shared_ptr<Allocation> backing, size_t bytesPerBlock);

  // Throws OUT_OF_MEMORY or DISPOSED.
  MemoryPtr allocate(Caller&, size_t wanted) override;
  bool countsEachAllocation() const override { return false; }
  // The memory goes back when the last piece does.
  void dispose();
  bool disposed();
  // Returns false if the arena has been disposed, or its GPU has been lost.
  bool usable();
  // Returns false while the caller is blocked.
  bool pin(Gpu& gpu, Events& blockers);
  Stats stats();

  const size_t bytes;
  const size_t blockBytes;
  const size_t id;

 private:
  struct Piece;

  std::optional<size_t> take(size_t size);
  void giveBack(size_t offset, size_t size, Events work);
  Events inherit(Range range);
  void removeGap(std::map<size_t, size_t>::iterator gap);
  size_t largestGap() const;

  std::mutex mutex_;
  std::shared_ptr<Allocation> backing_;
  std::map<size_t, size_t> gapSizes_;               // by offset
  std::set<std::pair<size_t, size_t>> gapsBySize_;  // size, then offset
  size_t top_ = 0;                                  // everything from here on is free
  size_t peak_ = 0;
  size_t taken_ = 0;
  std::deque<std::pair<Range, Events>> recentlyUsed_;  // the oldest first
};

using ArenaPtr = std::shared_ptr<Arena>;

}  // namespace uvec
