// Memory that other processes can map through a descriptor. It is never cached, so no other vector ever gets it.
#pragma once

#include "memory/resource.h"
#include "platform/files.h"
#include "platform/range_set.h"

namespace uvec {

// The mutex of the vector that has it guards what can change.
struct ExportableMemory : Memory {
  static ExportableMemory* of(Memory& memory) {
    return memory.origin == Origin::Exportable ? static_cast<ExportableMemory*>(&memory) : nullptr;
  }

  void abandon(Events&) override {
    for (const auto& tell : onAbandon) tell();
  }

  // Its vector is no longer published. Memory that no borrower has seen becomes like any other.
  void withdraw() {
    descriptor = nullptr;
    if (!wasLent) origin = Origin::Private;
  }

  size_t id = 0;                // the process never uses one twice
  size_t bytes = 0;             // that a borrower maps
  SharedDescriptor descriptor;  // null once it has been withdrawn
  bool wasLent = false;
  // The ranges of loans that ended while their borrowers may still have been at work. They must never be written again.
  RangeSet cutOff;
  std::vector<std::function<void()>> onAbandon;
};

// It gives ExportableMemory, zeroed so that it shows nothing of earlier vectors. A GPU that cannot share memory
// gives ordinary memory.
MemoryResource& exportableResource(int device);

// Throws DEVICE.
void checkCanShare(const Gpu& gpu);

// Maps another process's ExportableMemory. Memory that JavaScript can reach is always writable.
MemoryPtr importOnHost(int descriptor, size_t bytes);
MemoryPtr importOnGpu(Gpu& gpu, int descriptor, size_t bytes, bool writable);

}  // namespace uvec
