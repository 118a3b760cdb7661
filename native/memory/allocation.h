// The memory behind mirrors, counted in the process's statistics.
#pragma once

#include "memory/paged.h"
#include "memory/usage.h"

namespace uvec {

class Allocation : Immovable {
 public:
  // Returns null while the caller is blocked. Throws OUT_OF_MEMORY.
  static std::shared_ptr<Allocation> create(Caller& caller, MemoryResource& resource, size_t bytes,
                                            bool counted = true);
  // As `create`, from the device's own memory. A large mirror is paged, and only `needed` is backed.
  static std::shared_ptr<Allocation> forMirror(Caller& caller, int device, size_t capacity, Range needed);

  // `reserved` bytes are in the device's Usage already.
  Allocation(int onDevice, MemoryPtr memory, size_t reserved);
  // Stops counting at once, and retires the memory.
  ~Allocation();

  // A mirror or an arena has begun, or ceased, to hold it. Without a holder it is in transit.
  void addHolder();
  void removeHolder();

  // Keeps the memory from being reused before `event` has ended.
  void outlast(const EventPtr& event);
  // The event that a stream-ordered allocation's first use must wait for, or null. It is recorded at the first call.
  EventPtr birth();

  Memory& memory() const { return *memory_; }
  size_t countedBytes() const { return countedBytes_; }

  // Returns null unless the memory is paged. The calls below are only for paged memory.
  PagedMemory* paged() const { return memory_->isPaged ? static_cast<PagedMemory*>(memory_.get()) : nullptr; }
  // The pieces that hold a range, of which the last is cut off at the capacity.
  Range piecesOf(Range range, size_t capacity) const;
  bool isBacked(Range range);
  bool isPartlyBacked(Range range);
  // The backed bytes that lie side by side with those of a range that is backed.
  Range backedAround(Range range);
  size_t unbackedBytes(Range range);
  // Backs the pieces of the demand's range, all or none. False while the caller is blocked. Throws OUT_OF_MEMORY.
  bool back(Caller& caller, Demand demand);
  // Stops counting the range, and frees the pieces that begin in it. So it must not end in the middle of a backed
  // piece.
  void unback(Range range);
  // Moves the pieces to addresses with room for `capacity`. No work may be using them. False if there are none.
  bool relocate(size_t capacity);

  const int device;

 private:
  const bool counts_;
  std::atomic<bool> born_ = false;
  std::atomic<int> holders_ = 0;
  std::atomic<size_t> countedBytes_;
  // It is allocated apart, because most allocations need neither member and a million of them may be alive.
  struct Pending {
    Events work;
    EventPtr birth;
  };

  std::mutex& mutex() const;
  Pending& pending();

  MemoryPtr memory_;
  std::unique_ptr<Pending> pending_;
};

}  // namespace uvec
