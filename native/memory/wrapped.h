// GPU memory that another library allocated. It serves one allocation, and does not count against any limit.
#pragma once

#include "memory/resource.h"
#include "platform/error.h"

namespace uvec {

class WrappedResource : public MemoryResource {
 public:
  WrappedResource(Gpu& gpu, uint64_t address) : MemoryResource(gpu.device), gpu_(gpu), address_(address) {}

  MemoryPtr allocate(Caller&, size_t bytes) override {
    auto piece = std::make_unique<Piece>();
    piece->origin = Memory::Origin::Wrapped;
    piece->gpu = &gpu_;
    piece->address = address_;
    piece->pages = gpu_.pagesAt(address_, bytes);
    if (bytes > 0 && (address_ == 0 || (gpu_.runsOnHost && !piece->pages))) {
      fail("ARGUMENT", "the span is not in the memory of ", deviceName(device), ".");
    }
    piece_ = piece.get();
    return piece;
  }
  bool countsEachAllocation() const override { return false; }
  size_t reservedBytes() override { return 0; }

  // While the allocation lives: `abandoned` grows when its last holder lets go, and `onRelease` follows its last use.
  void notify(std::shared_ptr<std::atomic<size_t>> abandoned, std::function<void()> onRelease) {
    piece_->abandoned = std::move(abandoned);
    piece_->onRelease = std::move(onRelease);
  }

 private:
  struct Piece : Memory {
    void abandon(Events&) override {
      if (abandoned) ++*abandoned;
    }
    ~Piece() override {
      if (onRelease) onRelease();
    }

    std::function<void()> onRelease;
    std::shared_ptr<std::atomic<size_t>> abandoned;
    std::shared_ptr<Pages> pages;  // so that the process survives if their owner frees them early
  };

  Gpu& gpu_;
  const uint64_t address_;
  Piece* piece_ = nullptr;
};

}  // namespace uvec
