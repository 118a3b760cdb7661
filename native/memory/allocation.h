// The memory behind mirrors, counted in the process's statistics.
#pragma once

#include "memory/resource.h"
#include "memory/usage.h"

namespace uvec {

class Allocation : Immovable {
 public:
  // Null while the caller is blocked. Throws OUT_OF_MEMORY.
  static std::shared_ptr<Allocation> create(Caller& caller, MemoryResource& resource, size_t bytes,
                                            bool counted = true);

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

  const size_t countedBytes;
  const int device;

 private:
  std::atomic<bool> born_ = false;
  std::atomic<int> holders_ = 0;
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
