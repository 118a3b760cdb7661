// Where memory comes from: the host's pool, a GPU's pool, an arena, or another library.
#pragma once

#include "memory/memory.h"

namespace uvec {

class MemoryResource : Immovable {
 public:
  explicit MemoryResource(int onDevice) : device(onDevice) {}
  virtual ~MemoryResource() = default;

  // Null while the caller is blocked, for example on memory that is still being freed. Throws OUT_OF_MEMORY.
  virtual MemoryPtr allocate(Caller& caller, size_t bytes) = 0;
  // False if the resource as a whole counts against the device's limit already.
  virtual bool countsEachAllocation() const { return true; }
  // What it has taken from the system or the driver, its cache included.
  virtual size_t reservedBytes() = 0;
  // Gives its cache back.
  virtual void trim() {}

  const int device;
};

MemoryResource& hostPool();
MemoryResource& gpuPool(int device);

inline MemoryResource& poolOf(int device) { return device == kHost ? hostPool() : gpuPool(device); }

}  // namespace uvec
