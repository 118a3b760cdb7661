// Where memory comes from: the host's pool, a GPU's pool, their pagers, an arena, or memory for other processes.
#pragma once

#include "memory/memory.h"

namespace uvec {

class MemoryResource : Immovable {
 public:
  explicit MemoryResource(int onDevice) : device(onDevice) {}
  virtual ~MemoryResource() = default;

  // Returns null while the caller is blocked, for example on memory that is still being freed. Throws OUT_OF_MEMORY.
  virtual MemoryPtr allocate(Caller& caller, size_t bytes) = 0;
  // Returns false if the resource as a whole counts against the device's limit already.
  virtual bool countsEachAllocation() const { return true; }
  // The bytes that it has taken from the system or the driver, its cache included, unless another resource counts them.
  virtual size_t reservedBytes() { return 0; }
  // Gives its cache back.
  virtual void trim() {}

  const int device;
};

// The process's one resource of this type for the device.
template <class Resource>
MemoryResource& resourceOf(int device) {
  struct All {
    All() {
      for (int each = 0; each < kDeviceCount; ++each) byDevice.emplace_back(each);
    }
    std::deque<Resource> byDevice;
  };
  return immortal<All>().byDevice[device];
}

MemoryResource& hostPool();
MemoryResource& gpuPool(int device);

inline MemoryResource& poolOf(int device) { return device == kHost ? hostPool() : gpuPool(device); }

}  // namespace uvec
