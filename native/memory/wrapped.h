// GPU memory that another library allocated. It does not count against any limit.
#pragma once

#include "memory/memory.h"
#include "platform/error.h"

namespace uvec {

struct WrappedMemory : Memory {
  WrappedMemory(Gpu& owner, uint64_t start, size_t bytes) : pages(owner.pagesAt(start, bytes)) {
    if (bytes > 0 && (start == 0 || (owner.runsOnHost && !pages))) {
      fail("ARGUMENT", "the span is not in the memory of ", deviceName(owner.device), ".");
    }
    origin = Origin::Wrapped;
    gpu = &owner;
    address = start;
  }
  void abandon(Events&) override {
    if (abandoned) ++*abandoned;
  }
  ~WrappedMemory() override {
    if (onRelease) onRelease();
  }

  std::function<void()> onRelease;                 // called after the memory's last use
  std::shared_ptr<std::atomic<size_t>> abandoned;  // incremented when its last holder lets go
  const std::shared_ptr<Pages> pages;              // so that the process survives if their owner frees them early
};

}  // namespace uvec
