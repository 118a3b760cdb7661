#include "device/gpu.h"

#include <algorithm>

#include "device/fault_monitor.h"
#include "device/losses.h"
#include "device/module.h"
#include "driver/libcuda.h"
#include "emulator/emulator.h"
#include "lease/control_block.h"
#include "platform/cuda_places.h"
#include "platform/error.h"
#include "platform/exit_guard.h"

namespace uvec {
namespace {

struct Gpus {
  std::mutex mutex, lossMutex;
  std::array<std::atomic<Gpu*>, kDeviceCount> started{};
  std::array<EventPtr, kDeviceCount> starting;
  std::vector<Gpu*> forgotten;  // events and memory still point to them
};

int realGpuCount() { return std::min(libcuda().deviceCount, kDeviceCount - kFirstCuda); }

const cu::Driver& driverOf(int device) {
  if (isEmulated(device)) return emulator::driver();
  if (!libcuda().problem.empty()) {
    fail(kDriverLibrary ? "DEVICE" : "UNSUPPORTED", deviceName(device), " is not available: ", libcuda().problem,
         ", or use 'cpu' or 'emu:0'.");
  }
  if (device - kFirstCuda >= realGpuCount()) {
    fail("DEVICE", "there is no ", deviceName(device), ": the last GPU is cuda:", realGpuCount() - 1, ".");
  }
  return libcuda().driver;
}

}  // namespace

std::vector<DeviceInfo> listGpus() {
  std::vector<DeviceInfo> gpus;
  for (int ordinal = 0; ordinal < realGpuCount(); ++ordinal) {
    const cu::Driver& driver = libcuda().driver;
    cu::Device handle = 0;
    char name[256] = "";
    size_t totalBytes = 0;
    driver.DeviceGet(&handle, ordinal);
    driver.DeviceGetName(name, sizeof name, handle);
    driver.DeviceTotalMem(&totalBytes, handle);
    cu::Uuid uuid{};
    driver.DeviceGetUuid(&uuid, handle);
    std::string digits;
    for (const unsigned char byte : uuid.bytes)
      digits += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
    int major = 0, minor = 0, multiprocessors = 0, blockSharedBytes = 0;
    driver.DeviceGetAttribute(&major, cu::kComputeMajor, handle);
    driver.DeviceGetAttribute(&minor, cu::kComputeMinor, handle);
    driver.DeviceGetAttribute(&multiprocessors, cu::kMultiprocessors, handle);
    driver.DeviceGetAttribute(&blockSharedBytes, cu::kBlockSharedBytes, handle);
    gpus.push_back(
        {kFirstCuda + ordinal, name, totalBytes, digits, 10 * major + minor, multiprocessors, blockSharedBytes});
  }
  return gpus;
}

Gpu::Gpu(int number)
    : device(number), driverIndex(isEmulated(number)), runsOnHost(isEmulated(number)), driver(driverOf(number)) {
  const ExitGuard exit(ExitGuard::kLong);
  check(driver.DeviceGet(&handle_, device - (isEmulated(device) ? kFirstEmulated : kFirstCuda)), "starting");
  check(driver.DevicePrimaryCtxRetain(&context, handle_), "creating the context");
  bind();
  check(driver.DeviceTotalMem(&totalBytes, handle_), "starting");
  multiprocessors = attribute(cu::kMultiprocessors);
  findPeers();
  if (attribute(cu::kPoolsSupported)) createPool();
  const cu::AllocationProperties properties = memoryProperties();
  if (attribute(cu::kVirtualMemorySupported)) {
    driver.MemGetAllocationGranularity(&granularity, &properties, cu::kGranularityMinimum);
    addressBytes = estimateAddresses();
    canShare = granularity != 0 && attribute(cu::kDescriptorsSupported);
  }
  streams_.emplace(*this);
  // Loading waits for running kernels, so the core module is loaded before any of ours can run.
  core = std::make_shared<Module>(Module::loadCore(*this));
}

void Gpu::findPeers() {
  int count = 0;
  driver.DeviceGetCount(&count);
  for (cu::Device peer = 0; peer < count; ++peer) {
    int reachable = 0;
    if (peer != handle_) driver.DeviceCanAccessPeer(&reachable, peer, handle_);
    if (reachable) peers.push_back({{cu::kLocationDevice, peer}, cu::kAccessReadWrite});
  }
}

void Gpu::createPool() {
  const cu::PoolProperties properties{cu::kAllocationPinned, 0, location(), nullptr, {}};
  check(driver.MemPoolCreate(&pool, &properties), "creating the memory pool");
  uint64_t keepAll = UINT64_MAX;  // by default a pool drops its cache at every synchronisation
  check(driver.MemPoolSetAttribute(pool, cu::kPoolReleaseThreshold, &keepAll), "setting up the memory pool");
  // Where this fails, the driver takes copies between the two GPUs through the host by itself.
  for (const cu::AccessDescription& peer : peers) driver.MemPoolSetAccess(pool, &peer, 1);
}

// The driver does not report a GPU's address bits. It has 47 under Linux, and about 40 under WSL2 and on old GPUs.
size_t Gpu::estimateAddresses() {
  constexpr size_t kFew = size_t{1} << 40, kTrial = 2 * kFew;
  if (runsOnHost) return emulator::addressBytes(handle_);  // a trial would really map that much
  cu::Address address = 0;
  if (driver.MemAddressReserve(&address, kTrial, 0, 0, 0) != cu::kSuccess) return kFew;
  driver.MemAddressFree(address, kTrial);
  return Pages::kProcessAddresses;
}

std::shared_ptr<Pages> Gpu::pagesAt(uint64_t address, size_t bytes) const {
  return runsOnHost ? emulator::memoryAt(handle_, address, bytes) : nullptr;
}

int Gpu::attribute(int which) {
  int value = 0;
  check(driver.DeviceGetAttribute(&value, which, handle_), "reading an attribute");
  return value;
}

uint64_t Gpu::mappedAddress(uint64_t address) {
  cu::Address mapped = 0;
  return driver.MemHostGetDevicePointer(&mapped, toPointer(address), 0) == cu::kSuccess ? mapped : 0;
}

cu::Module Gpu::loadModule(const void* image) {
  char log[4096] = "";
  int options[] = {cu::kJitErrorLog, cu::kJitErrorLogSize};
  void* values[] = {log, toPointer(sizeof log - 1)};
  cu::Module module = nullptr;
  const cu::Result result = driver.ModuleLoadDataEx(&module, image, 2, options, values);
  if (result != cu::kSuccess && result != cu::kOutOfMemory && !cu::isFatal(result)) {
    fail("COMPILE", "the driver refused the code (", errorName(driver, result), "):\n", log);
  }
  check(result, "loading a kernel");
  return module;
}

// The driver compiles one module at a time, but several links side by side. A product's tiles are one kernel,
// and are kept out of a link, which would need to be told their architecture.
cu::Module Gpu::loadOwnPtx(const std::string& ptx) {
  if (ptx.find("sm_90a") != ptx.npos) return loadModule(ptx.c_str());
  constexpr const char* kDoing = "compiling a kernel";
  cu::Link link = nullptr;
  check(driver.LinkCreate(0, nullptr, nullptr, &link), kDoing);
  const std::unique_ptr<CUlinkState_st, decltype(driver.LinkDestroy)> owner(link, driver.LinkDestroy);
  void* image = const_cast<char*>(ptx.c_str());
  size_t bytes = ptx.size() + 1;
  check(driver.LinkAddData(link, cu::kJitInputPtx, image, bytes, "uvec", 0, nullptr, nullptr), kDoing);
  check(driver.LinkComplete(link, &image, &bytes), kDoing);
  return loadModule(image);
}

Gpu* Gpu::use(int device, Events& blockers) {
  auto& gpus = immortal<Gpus>();
  if (Gpu* gpu = gpus.started[device]) {
    gpu->bind();
    return gpu;
  }
  Lock lock(gpus.mutex);
  EventPtr& job = gpus.starting[device];
  if (!job) {
    job = Event::ofJob(Pool::SetUp, [&gpus, device] {
      gpus.started[device] = new Gpu(device);
      monitorFaults();
    });
  }
  if (const auto error = job->error()) {
    job = nullptr;  // the next call tries again
    std::rethrow_exception(error);
  }
  addEvent(blockers, job);
  return nullptr;
}

Gpu* Gpu::ifStarted(int device) { return immortal<Gpus>().started[device]; }

void Gpu::forgetIfLost(int device) {
  const Locked<Gpus> gpus;
  Gpu* gpu = gpus->started[device];
  if (gpu) {
    gpu->probe();
    if (!gpu->lost()) return;
    gpus->forgotten.push_back(gpu);
    gpus->started[device] = nullptr;
    gpus->starting[device] = nullptr;
  }
  forgetLoss(device);
}

void Gpu::probe() {
  size_t freeBytes = 0, total = 0;
  makeCurrent(driver, context);
  if (const cu::Result result = driver.MemGetInfo(&freeBytes, &total); cu::isFatal(result)) markLost(result);
}

void Gpu::markLost(cu::Result cause) {
  // The lock is held throughout, so that every caller finds the count changed and the loss recorded on return.
  Lock lock(immortal<Gpus>().lossMutex);
  if (lost()) return;
  lostBy_ = cause;
  ++control::globals().lossCount;
  recordLoss({device, describeLoss()});  // last: from here on no vector may claim to be valid on this GPU
}

std::string Gpu::describeLoss() const {
  return concat(deviceName(device), " has faulted (", errorName(driver, lostBy_),
                ") and stays lost until the process restarts. What was valid elsewhere can still be read.");
}

void Gpu::raise(cu::Result result, const char* doing) {
  if (cu::isFatal(result) || lost()) {
    markLost(result);
    fail("DEVICE_LOST", describeLoss());
  }
  fail(result == cu::kOutOfMemory ? "OUT_OF_MEMORY" : "DRIVER", doing, " failed on ", deviceName(device), " with ",
       errorName(driver, result), ".");
}

}  // namespace uvec
