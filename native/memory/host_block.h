// A mapping of host memory that is pinned, whole, when a GPU first needs it.
#pragma once

#include "device/caller.h"
#include "platform/pages.h"

namespace uvec {

class HostBlock : Immovable, public std::enable_shared_from_this<HostBlock> {
 public:
  enum class Pinning { Pinned, Refused, Busy };

  // The last reference unpins the block on another thread, and then drops its pages.
  static std::shared_ptr<HostBlock> create(size_t bytes);

  // A small block is pinned at once. A large one is pinned by a job, which blocks the caller.
  Pinning pin(Gpu& gpu, Events& blockers);

  // The pages of the block that holds these addresses, or null.
  static std::shared_ptr<Pages> pagesAt(uint64_t address, size_t bytes);
  static size_t reservedBytes();
  static size_t pinnedBytes();

  const std::shared_ptr<Pages> pages;

 private:
  // A registration serves all the GPUs of one driver: the emulator's, or the real one.
  struct Registration {
    std::atomic<Gpu*> through = nullptr;
    EventPtr job;
    Clock::time_point retryAt;
  };

  explicit HostBlock(size_t bytes);
  ~HostBlock();
  bool pinned() const { return registrations_[0].through || registrations_[1].through; }
  bool registerWith(Gpu& gpu);
  Pinning record(Registration& registration, Gpu& gpu, bool accepted);

  std::mutex mutex_;
  std::array<Registration, Gpu::kDriverCount> registrations_;
};

}  // namespace uvec
