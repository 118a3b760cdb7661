// For each device: how much its mirrors take, the limit on that, and which were used longest ago.
#pragma once

#include "device/caller.h"
#include "memory/use_order.h"

namespace uvec {

struct MemoryStats {
  size_t usedBytes, reservedBytes, peakBytes, pinnedBytes, mirrors;
};

class Usage : Immovable {
 public:
  static Usage& of(int device);

  // Returns false while the caller is blocked on memory that is being freed. Throws OUT_OF_MEMORY past the limit.
  // `neededBytes` have to be on the device together, these included.
  bool reserve(Caller& caller, size_t bytes, size_t neededBytes);
  // The reserved bytes have been allocated, and so count towards the peak.
  void confirm();
  void release(size_t bytes);

  // Counts memory that is in use but is no mirror or arena, because another thread is just making or freeing it.
  void noteInTransit(int change) { inTransit_ += change; }
  // Equal numbers mean that nothing was freed in between. There is none while memory is in transit.
  std::optional<uint64_t> settledState() const;

  void setLimit(size_t bytes, bool spill, bool collect);
  size_t used() const { return used_; }
  size_t limit() const { return limit_; }
  // The most that the device could hold if all else were spilled, and what it can take without that.
  size_t mostBytes() const;
  size_t freeBytes();
  // Whether garbage is collected before an allocation is refused.
  bool collects() const { return collects_; }
  bool spills() const { return spills_; }

  size_t reservedBytes() const;
  MemoryStats stats();
  // Gives cached memory back to the system.
  void trim(Caller& caller);
  // Trims on another thread, once the queued work that still uses freed memory has ended.
  void trimSoon();

  // A use of a mirror updates this only while the device spills, since every launch would have to lock it.
  UseOrder order;

 private:
  int device() const;

  std::atomic<size_t> used_ = 0, peak_ = 0, limit_ = SIZE_MAX;
  std::atomic<bool> spills_ = false, collects_ = true;
  std::atomic<int> inTransit_ = 0;
  std::atomic<uint64_t> releases_ = 0;
};

}  // namespace uvec
