// The driver's virtual memory calls. A reservation is host memory that can always be touched, since JavaScript may
// still have an array over it, and copies refuse its holes. Its pages hold the contents, and a handle only counts
// bytes. So a second mapping of a handle is no alias of the first, but gets the contents when that is unmapped.
// A handle that can be exported is a memory file instead, which is mapped over a whole reservation.
#include <cstring>

#include "emulator/state.h"
#include "platform/error.h"
#include "platform/files.h"
#include "platform/memory_file.h"

namespace uvec::emulator {
namespace {

constexpr size_t kGranularity = 16;  // far finer than a real GPU's, so that tests can page short vectors
constexpr size_t kDirtyMappedBytes = 64 * KiB;

// The memory behind a handle lasts until it has been released and unmapped.
struct PhysicalMemory : Immovable {
  PhysicalMemory(Context& owner, size_t size) : context(owner), bytes(size) {}
  ~PhysicalMemory() {
    if (isImported) return;
    Lock lock(context.mutex);
    context.usedBytes -= bytes;
    context.physicalBytes -= bytes;
  }

  Context& context;
  const size_t bytes;
  std::vector<uint64_t> mappedAt;
  Descriptor file;  // until the handle is released
  bool isFile = false;
  bool isImported = false;  // its bytes count in another process
};

struct VirtualMemory {
  std::mutex mutex;
  std::map<cu::MemoryHandle, std::shared_ptr<PhysicalMemory>> handles;
  std::map<uint64_t, std::shared_ptr<PhysicalMemory>> mappings;
  RangeSet mapped;
  cu::MemoryHandle lastHandle = 0;
};

cu::Result admit(Fault fault, size_t bytes) {
  if (const cu::Result error = checkCurrent()) return error;
  if (const cu::Result error = checkNoCapture()) return error;
  if (bytes == 0 || bytes % kGranularity != 0) return cu::kInvalidValue;
  return takeFault(currentContext()->ordinal, fault) ? cu::kOutOfMemory : cu::kSuccess;
}

// Freeing works in a lost context too, whose memory would otherwise stay with the process.
cu::Result admitFreeing() {
  if (!currentContext()) return cu::kInvalidContext;
  if (const cu::Result error = checkNoCapture()) return error;
  return takeFault(currentContext()->ordinal, Fault::Unmap) ? cu::kOperatingSystem : cu::kSuccess;
}

cu::Result reserveAddresses(cu::Address* address, size_t bytes, size_t, cu::Address, unsigned long long) {
  if (const cu::Result error = admit(Fault::Reserve, bytes)) return error;
  std::shared_ptr<Pages> pages;
  try {
    pages = std::make_shared<Pages>(bytes, Pages::Kind::Reserved);
  } catch (const Error&) {
    return cu::kOutOfMemory;
  }
  Context& context = *currentContext();
  const size_t total = addressBytes(context.ordinal);
  Lock lock(context.mutex);
  if (context.reservedAddresses + bytes > total) return cu::kOutOfMemory;
  context.reservedAddresses += bytes;
  context.allocations.add(pages);
  context.holes.add(pages->addresses());
  return answer(address, toAddress(pages->data()));
}

cu::Result freeAddresses(cu::Address address, size_t bytes) {
  if (const cu::Result error = admitFreeing()) return error;
  const Locked<VirtualMemory> all;
  Context& context = *currentContext();
  Lock contextLock(context.mutex);
  const Range addresses{address, address + bytes};
  if (all->mapped.overlaps(addresses) || !context.holes.contains(addresses)) return cu::kInvalidValue;
  context.reservedAddresses -= bytes;
  context.allocations.remove(address);
  context.holes.remove(addresses);
  return cu::kSuccess;
}

cu::Result createHandle(cu::MemoryHandle* handle, size_t bytes, const cu::AllocationProperties* properties,
                        unsigned long long) {
  if (const cu::Result error = admit(Fault::Alloc, bytes)) return error;
  const bool isExportable = properties->handleTypes == cu::kHandleDescriptor;
  if (isExportable && !settings(currentContext()->ordinal).exportsMemory) return cu::kInvalidValue;
  Descriptor file;
  try {
    if (isExportable) file = createMemoryFile(bytes);
  } catch (const Error&) {
    return cu::kOperatingSystem;
  }
  Context& context = *currentContext();
  const size_t total = settings(context.ordinal).memoryBytes;
  const Locked<VirtualMemory> all;
  Lock contextLock(context.mutex);
  if (context.usedBytes + bytes > total) return cu::kOutOfMemory;
  context.usedBytes += bytes;
  context.physicalBytes += bytes;
  const auto memory = all->handles[++all->lastHandle] = std::make_shared<PhysicalMemory>(context, bytes);
  memory->file = std::move(file);
  memory->isFile = isExportable;
  return answer(handle, all->lastHandle);
}

cu::Result exportHandle(void* descriptor, cu::MemoryHandle handle, int, unsigned long long) {
  const Locked<VirtualMemory> all;
  const auto found = all->handles.find(handle);
  if (found == all->handles.end() || !found->second->file) return cu::kInvalidValue;
  return answer(static_cast<int*>(descriptor), duplicate(found->second->file.get()).release());
}

cu::Result importHandle(cu::MemoryHandle* handle, void* descriptor, int) {
  const int number = static_cast<int>(toAddress(descriptor));
  const size_t bytes = memoryFileBytes(number);
  if (const cu::Result error = admit(Fault::Map, bytes)) return error;
  auto memory = std::make_shared<PhysicalMemory>(*currentContext(), bytes);
  memory->isFile = memory->isImported = true;
  memory->file = duplicate(number);
  const Locked<VirtualMemory> all;
  all->handles[++all->lastHandle] = std::move(memory);
  return answer(handle, all->lastHandle);
}

cu::Result releaseHandle(cu::MemoryHandle handle) {
  if (const cu::Result error = admitFreeing()) return error;
  const Locked<VirtualMemory> all;
  const auto released = all->handles.extract(handle);
  if (!released) return cu::kInvalidValue;
  released.mapped()->file = Descriptor();
  return cu::kSuccess;
}

cu::Result mapHandle(cu::Address address, size_t bytes, size_t offset, cu::MemoryHandle handle, unsigned long long) {
  if (const cu::Result error = admit(Fault::Map, bytes)) return error;
  const Locked<VirtualMemory> all;
  const auto found = all->handles.find(handle);
  const Range addresses{address, address + bytes};
  const auto pages = currentContext()->allocations.find(address, bytes);
  const bool isFree = pages && !all->mapped.overlaps(addresses);
  if (found == all->handles.end() || found->second->bytes != bytes || offset != 0 || !isFree) return cu::kInvalidValue;
  std::vector<uint64_t>& mappedAt = found->second->mappedAt;
  const Descriptor& file = found->second->file;
  if (file && (pages->size() != bytes || !pages->mapFile(file.get()))) return cu::kInvalidValue;
  if (mappedAt.empty() && !found->second->isImported)
    std::memset(toPointer(address), 0xcd, std::min(bytes, kDirtyMappedBytes));
  mappedAt.push_back(address);
  all->mappings[address] = found->second;
  all->mapped.add(addresses);
  return cu::kSuccess;
}

cu::Result unmapHandle(cu::Address address, size_t bytes) {
  if (const cu::Result error = admitFreeing()) return error;
  const Locked<VirtualMemory> all;
  const auto found = all->mappings.find(address);
  if (found == all->mappings.end() || found->second->bytes != bytes) return cu::kInvalidValue;
  Context& context = found->second->context;
  const auto pages = context.allocations.find(address, bytes);
  const size_t offset = address - toAddress(pages->data());
  const std::vector<uint64_t>& mappedAt = found->second->mappedAt;
  if (mappedAt.size() > 1 && mappedAt[0] == address) movePages(toPointer(mappedAt[1]), toPointer(address), bytes);
  found->second->isFile ? pages->discard() : pages->discard({offset, offset + bytes});
  {
    Lock contextLock(context.mutex);
    context.holes.add({address, address + bytes});
  }
  std::erase(found->second->mappedAt, address);
  all->mappings.erase(found);
  all->mapped.remove({address, address + bytes});
  return cu::kSuccess;
}

cu::Result setAccess(cu::Address address, size_t bytes, const cu::AccessDescription* access, size_t) {
  if (!currentContext()) return cu::kInvalidContext;
  Context& context = *currentContext();
  if (access->location.id != context.ordinal) return context.status();  // peers always have it
  if (const cu::Result error = admit(Fault::Map, bytes)) return error;
  const Locked<VirtualMemory> all;
  if (!all->mapped.contains({address, address + bytes})) return cu::kInvalidValue;
  Lock contextLock(context.mutex);
  context.holes.remove({address, address + bytes});
  return cu::kSuccess;
}

}  // namespace

void addVirtualMemoryFunctions(cu::Driver& table) {
  table.MemGetAllocationGranularity = [](size_t* bytes, const cu::AllocationProperties*, int) {
    return answer(bytes, kGranularity);
  };
  table.MemAddressReserve = reserveAddresses;
  table.MemAddressFree = freeAddresses;
  table.MemCreate = createHandle;
  table.MemRelease = releaseHandle;
  table.MemExportToShareableHandle = exportHandle;
  table.MemImportFromShareableHandle = importHandle;
  table.MemMap = mapHandle;
  table.MemUnmap = unmapHandle;
  table.MemSetAccess = setAccess;
}

}  // namespace uvec::emulator
