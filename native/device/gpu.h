// One GPU, real or emulated, from its start until it is lost.
// A Gpu is never destroyed; an emulated device that is reset after a loss gets a new one.
#pragma once

#include <optional>

#include "device/stream_pool.h"
#include "driver/thread_state.h"
#include "platform/pages.h"

namespace uvec {

struct DeviceInfo {
  int device;
  std::string name;
  size_t totalBytes;
  std::string uuid;  // 32 hexadecimal digits
  int capability;    // 86 for a compute capability of 8.6
  int multiprocessors, blockSharedBytes;
};

// The real GPUs.
std::vector<DeviceInfo> listGpus();

class Module;

class Gpu : Immovable {
 public:
  // The GPU with its context made current; or null, with the job that is starting it added to `blockers`.
  // Throws DEVICE or DEVICE_LOST.
  static Gpu* use(int device, Events& blockers);
  // Returns null if nobody has used the GPU yet. The GPU that it returns may be lost.
  static Gpu* ifStarted(int device);
  // Lets a lost device start afresh.
  static void forgetIfLost(int device);

  // Other libraries change the current context, so every operation binds it anew.
  void bind() { check(makeCurrent(driver, context), "binding the context"); }
  void check(cu::Result result, const char* doing) {
    if (result != cu::kSuccess || lost()) raise(result, doing);
  }
  // Asks the driver whether the GPU is lost.
  void probe();
  bool lost() const { return lostBy_ != cu::kSuccess; }
  void markLost(cu::Result cause);

  // Where the GPU sees host memory, or 0 if that is not pinned.
  uint64_t mappedAddress(uint64_t address);

  // Loading waits for every running kernel. Throws COMPILE with the driver's log.
  cu::Module loadModule(const void* image);
  cu::Module loadOwnPtx(const std::string& ptx);
  StreamPool& streams() { return *streams_; }
  int attribute(int which);
  cu::Location location() const { return {cu::kLocationDevice, handle_}; }
  cu::AllocationProperties memoryProperties() const { return {cu::kAllocationPinned, 0, location(), nullptr, {}}; }

  // The memory behind these addresses, if the host can touch this GPU's memory and they lie in one allocation.
  std::shared_ptr<Pages> pagesAt(uint64_t address, size_t bytes) const;

  const int device;
  // GPUs of one driver share pinned memory and a thread's current context, and may copy to each other directly.
  static constexpr int kDriverCount = 2;
  const int driverIndex;
  // Its memory is the host's, and its work takes the host's cores.
  const bool runsOnHost;
  const cu::Driver& driver;
  cu::Context context = nullptr;
  cu::Pool pool = nullptr;                   // null where the GPU has none
  size_t granularity = 0;                    // of its virtual memory, or 0 where it has none
  size_t addressBytes = 0;                   // about how many addresses its virtual memory has
  bool canShare = false;                     // it can export memory as a descriptor
  std::vector<cu::AccessDescription> peers;  // the other GPUs that can reach its memory
  std::shared_ptr<const Module> core;
  size_t totalBytes = 0;
  int multiprocessors = 0;

 private:
  explicit Gpu(int number);
  void findPeers();
  void createPool();
  size_t estimateAddresses();
  std::string describeLoss() const;
  [[noreturn]] void raise(cu::Result result, const char* doing);

  cu::Device handle_ = 0;
  std::atomic<cu::Result> lostBy_ = cu::kSuccess;
  std::optional<StreamPool> streams_;
};

}  // namespace uvec
