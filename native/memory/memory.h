// A piece of memory on one device. Destroying it gives it back for reuse at once, so no work may still touch it:
// `retire` waits for that.
#pragma once

#include "memory/host_block.h"

namespace uvec {

struct Memory : Immovable {
  enum class Origin : uint8_t {
    Private,
    Exportable,  // it is an ExportableMemory
    Wrapped,
    Borrowed,  // from another process
  };

  virtual ~Memory() = default;
  // Its last holder has let go. It is destroyed when what this leaves of `work` has ended.
  virtual void abandon(Events& /* work */) {}
  // The work of earlier holders, which must end before it is written. It is given once.
  virtual Events takeInherited() { return {}; }

  uint64_t address = 0;
  Gpu* gpu = nullptr;                // null on the host
  std::shared_ptr<HostBlock> block;  // on the host, the block that it lies in
  bool zeroed = false;               // fresh from the system
  bool streamOrdered = false;        // usable only after what the GPU's memory stream holds now
  bool isPaged = false;              // it is a PagedMemory
  Origin origin = Origin::Private;
};

using MemoryPtr = std::unique_ptr<Memory>;

// Aligned to 64 bytes, or to its size if that is less. Small pieces share slabs; freed blocks stay, pinned, in a
// bounded cache.
MemoryPtr allocateOnHost(size_t bytes);
// Throws OUT_OF_MEMORY for more than the machine has, which the system might promise and end the process for later.
void checkMachineHas(size_t bytes);

// Null if it is to be called again, perhaps once memory that is being retired has made room. Throws OUT_OF_MEMORY.
MemoryPtr allocateOnGpu(Caller& caller, Gpu& gpu, size_t bytes);

}  // namespace uvec
