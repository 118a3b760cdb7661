#include "memory/exportable.h"

#include "memory/gpu_mappings.h"
#include "memory/gpu_shortage.h"
#include "platform/error.h"
#include "platform/memory_file.h"

namespace uvec {
namespace {

std::atomic<size_t> lastExportableId;
std::array<std::atomic<size_t>, kDeviceCount> exportableGpuBytes;

void mapOnHost(Memory& memory, int descriptor, size_t bytes) {
  memory.block = HostBlock::create(bytes);
  memory.address = toAddress(memory.block->pages->data());
  if (!memory.block->pages->mapFile(descriptor))
    fail("OUT_OF_MEMORY", "the system refused to map ", formatBytes(bytes), " of shared memory.");
}

// As Gpu::check, for a call in which the driver opens a descriptor.
void checkHadDescriptor(Gpu& gpu, cu::Result result, const char* doing) {
  if (result == cu::kOperatingSystem) fail("LIMIT", "the system refused a file descriptor. Raise `ulimit -n`.");
  gpu.check(result, doing);
}

// A handle of the driver's, and addresses of its own for it.
class MappedHandle : Immovable {
 public:
  MappedHandle(Gpu& gpu, cu::MemoryHandle handle, size_t bytes) : gpu_(gpu), handle_(handle), bytes_(bytes) {}

  // Errors are ignored: the GPU is lost or the process is ending.
  ~MappedHandle() {
    makeCurrent(gpu_.driver, gpu_.context);
    if (isMapped_) gpu_.driver.MemUnmap(address_, bytes_);
    if (address_) gpu_.driver.MemAddressFree(address_, bytes_);
    releaseHandle();
  }

  cu::Address map(int access) {
    constexpr auto kDoing = "mapping shared memory";
    gpu_.check(GpuMappings::of(gpu_.device).reserveAddresses(gpu_, address_, bytes_), kDoing);
    gpu_.check(gpu_.driver.MemMap(address_, bytes_, 0, handle_, 0), kDoing);
    isMapped_ = true;
    const cu::AccessDescription own{gpu_.location(), access};
    gpu_.check(gpu_.driver.MemSetAccess(address_, bytes_, &own, 1), kDoing);
    // Where this fails, the driver takes copies between the two GPUs through the host by itself.
    for (const cu::AccessDescription& peer : gpu_.peers) {
      const cu::AccessDescription theirs{peer.location, access};
      gpu_.driver.MemSetAccess(address_, bytes_, &theirs, 1);
    }
    return address_;
  }

  // The mapping keeps the memory alive. The handle may hold a descriptor of its own.
  void releaseHandle() {
    if (std::exchange(hasHandle_, false)) gpu_.driver.MemRelease(handle_);
  }

 private:
  Gpu& gpu_;
  const cu::MemoryHandle handle_;
  const size_t bytes_;
  cu::Address address_ = 0;
  bool hasHandle_ = true, isMapped_ = false;
};

struct ExportableOnGpu : ExportableMemory {
  ExportableOnGpu(Gpu& owner, cu::MemoryHandle handle, size_t size) : mapping(owner, handle, size) {
    gpu = &owner;
    exportableGpuBytes[gpu->device] += bytes = size;
  }
  ~ExportableOnGpu() override { exportableGpuBytes[gpu->device] -= bytes; }

  void abandon(Events& work) override {
    ExportableMemory::abandon(work);
    if (zeroing) addEvent(work, zeroing);
  }

  MappedHandle mapping;
  EventPtr zeroing;
};

std::unique_ptr<ExportableMemory> exportableOnHost(size_t wanted) {
  checkMachineHas(wanted);
  auto memory = std::make_unique<ExportableMemory>();
  memory->bytes = roundUp(wanted, Pages::kLeastMapped);
  memory->descriptor = std::make_shared<Descriptor>(createMemoryFile(memory->bytes));
  mapOnHost(*memory, memory->descriptor->get(), memory->bytes);
  return memory;
}

std::unique_ptr<ExportableMemory> exportableOnGpu(Caller& caller, Gpu& gpu, size_t wanted) {
  const size_t bytes = roundUp(wanted, std::max(gpu.granularity, Pages::kLeastMapped));
  GpuRequest request(caller, gpu, bytes);
  cu::AllocationProperties properties = gpu.memoryProperties();
  properties.handleTypes = cu::kHandleDescriptor;
  cu::MemoryHandle handle = 0;
  gpu.bind();
  if (const cu::Result error = gpu.driver.MemCreate(&handle, bytes, &properties, 0)) {
    if (error != cu::kOutOfMemory) checkHadDescriptor(gpu, error, "an allocation");
    const size_t spareBytes = gpuPager(gpu.device).reservedBytes();
    if (error == cu::kOutOfMemory) gpuPager(gpu.device).trim();
    if (gpuPager(gpu.device).reservedBytes() >= spareBytes) request.retryOrFail(error, bytes, gpuPool(gpu.device));
    return nullptr;
  }
  auto memory = std::make_unique<ExportableOnGpu>(gpu, handle, bytes);
  memory->address = memory->mapping.map(cu::kAccessReadWrite);
  int descriptor = -1;
  checkHadDescriptor(gpu, gpu.driver.MemExportToShareableHandle(&descriptor, handle, cu::kHandleDescriptor, 0),
                     "exporting memory");
  memory->descriptor = std::make_shared<Descriptor>(descriptor);
  hideFromChildProcesses(*memory->descriptor);
  memory->mapping.releaseHandle();
  Stream& stream = gpu.streams().memory();
  gpu.check(gpu.driver.MemsetD8Async(memory->address, 0, bytes, stream.handle), "clearing memory");
  memory->zeroing = stream.record();
  memory->streamOrdered = true;
  return memory;
}

struct ExportableResource : MemoryResource {
  using MemoryResource::MemoryResource;

  MemoryPtr allocate(Caller& caller, size_t bytes) override {
    Gpu* gpu = device == kHost ? nullptr : caller.find(device);
    if (gpu && !gpu->canShare) return allocateOnGpu(caller, *gpu, bytes);
    auto memory = device == kHost ? exportableOnHost(bytes) : gpu ? exportableOnGpu(caller, *gpu, bytes) : nullptr;
    if (!memory) return nullptr;
    memory->origin = Memory::Origin::Exportable;
    memory->id = ++lastExportableId;
    return memory;
  }

  // The host's pool counts all blocks.
  size_t reservedBytes() override { return exportableGpuBytes[device]; }
};

struct ImportedOnGpu : Memory {
  ImportedOnGpu(Gpu& owner, cu::MemoryHandle handle, size_t bytes) : mapping(owner, handle, bytes) { gpu = &owner; }

  MappedHandle mapping;
};

}  // namespace

void checkCanShare(const Gpu& gpu) {
  if (!gpu.canShare)
    fail("DEVICE", "the driver of ", deviceName(gpu.device),
         " cannot export its memory to other processes. Borrow on 'cpu', and use the loan's vector on the GPU.");
}

MemoryResource& exportableResource(int device) { return resourceOf<ExportableResource>(device); }

MemoryPtr importOnHost(int descriptor, size_t bytes) {
  if (bytes == 0 || memoryFileBytes(descriptor) != bytes) fail("DISCONNECTED", "the publisher has sent no memory.");
  auto memory = std::make_unique<Memory>();
  memory->origin = Memory::Origin::Borrowed;
  mapOnHost(*memory, descriptor, bytes);
  return memory;
}

MemoryPtr importOnGpu(Gpu& gpu, int descriptor, size_t bytes, bool writable) {
  checkCanShare(gpu);
  cu::MemoryHandle handle = 0;
  gpu.bind();
  gpu.check(gpu.driver.MemImportFromShareableHandle(&handle, toPointer(descriptor), cu::kHandleDescriptor),
            "importing memory");
  auto memory = std::make_unique<ImportedOnGpu>(gpu, handle, bytes);
  memory->origin = Memory::Origin::Borrowed;
  memory->address = memory->mapping.map(writable ? cu::kAccessReadWrite : cu::kAccessRead);
  memory->mapping.releaseHandle();
  return memory;
}

}  // namespace uvec
