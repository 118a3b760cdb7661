// Emulated device memory, pinning and copies. A device address is the host address of the memory behind it.
#include <cstring>

#include "emulator/state.h"
#include "platform/error.h"
#include "platform/executor.h"

namespace uvec::emulator {
namespace {

constexpr size_t kGranule = 512;
constexpr size_t kDirtyBytes = 16 * MiB;  // the rest of a larger allocation is left untouched, and so takes no room

void scribble(Pages& pages, int byte) { std::memset(pages.data(), byte, std::min(pages.size(), kDirtyBytes)); }

cu::Result allocate(Context& context, cu::Address* address, size_t bytes) {
  if (const cu::Result error = checkCurrent(&context)) return error;
  if (const cu::Result error = checkNoCapture()) return error;
  if (bytes == 0) return cu::kInvalidValue;
  if (takeFault(context.ordinal, Fault::Alloc)) return cu::kOutOfMemory;
  const size_t total = settings(context.ordinal).memoryBytes;
  Lock lock(context.mutex);
  if (context.usedBytes + roundUp(bytes, kGranule) > total) return cu::kOutOfMemory;
  std::shared_ptr<Pages> pages;
  try {
    pages = std::make_shared<Pages>(bytes);
  } catch (const Error&) {
    return cu::kOutOfMemory;
  }
  context.usedBytes += roundUp(bytes, kGranule);
  context.allocations.add(pages);
  lock.unlock();
  scribble(*pages, 0xcd);
  return answer(address, toAddress(pages->data()));
}

// Freeing works in a lost context too, whose memory would otherwise stay with the process.
cu::Result release(Context& context, cu::Address address) {
  Lock lock(context.mutex);
  const auto pages = context.allocations.remove(address);
  if (!pages) return cu::kInvalidValue;
  context.usedBytes -= roundUp(pages->size(), kGranule);
  lock.unlock();
  scribble(*pages, 0xdd);
  pages->discard();
  return context.status();
}

size_t usedBytes(Context& context) {
  Lock lock(context.mutex);
  return context.usedBytes;
}

class Registrations {
 public:
  enum Coverage { None, Part, All };

  cu::Result add(Range range) {
    Lock lock(mutex_);
    if (cover(range) != None) return cu::kAlreadyRegistered;
    beginByEnd_[range.end] = range.begin;
    return cu::kSuccess;
  }

  cu::Result remove(uint64_t begin) {
    Lock lock(mutex_);
    const auto found = beginByEnd_.upper_bound(begin);
    if (found == beginByEnd_.end() || found->second != begin) return cu::kNotRegistered;
    beginByEnd_.erase(found);
    return cu::kSuccess;
  }

  Coverage coverage(Range range) {
    Lock lock(mutex_);
    return cover(range);
  }

 private:
  Coverage cover(Range range) const {
    const auto found = beginByEnd_.upper_bound(range.begin);
    if (found == beginByEnd_.end() || found->second >= range.end) return None;
    return found->second <= range.begin && range.end <= found->first ? All : Part;
  }

  std::mutex mutex_;
  std::map<uint64_t, uint64_t> beginByEnd_;
};

// A null context stands for the host.
cu::Result copy(uint64_t target, Context* to, uint64_t source, Context* origin, size_t bytes, Stream& stream) {
  if (const cu::Result error = checkCurrent(&stream.context)) return error;
  const auto targetPages = to ? to->memoryAt(target, bytes) : nullptr;
  const auto sourcePages = origin ? origin->memoryAt(source, bytes) : nullptr;
  if ((to && !targetPages) || (origin && !sourcePages)) return cu::kInvalidValue;
  if (to == origin && Range{target, target + bytes}.overlaps({source, source + bytes})) return cu::kInvalidValue;

  const uint64_t host = to ? source : target;
  const auto pinned = to && origin ? Registrations::All : immortal<Registrations>().coverage({host, host + bytes});
  if (pinned == Registrations::Part) return cu::kInvalidValue;

  double delayMs = 0;
  for (const Context* side : {origin, to}) {
    if (!side) continue;
    if (takeFault(side->ordinal, Fault::Copy)) return cu::kOperatingSystem;
    delayMs = std::max(delayMs, copyDelayMs(side->ordinal));
  }
  const bool betweenPeers = to && origin && to != origin;
  if (betweenPeers && (settings(to->ordinal).dropsPeerCopies || settings(origin->ordinal).dropsPeerCopies)) bytes = 0;
  stream.queue(delayMs, [target, source, bytes, targetPages, sourcePages] {
    moveBytes(toPointer(target), toPointer(source), bytes);
  });
  if (pinned == Registrations::None) stream.waitUntil(stream.position());  // plain memory makes a copy synchronous
  return cu::kSuccess;
}

}  // namespace

std::shared_ptr<Pages> memoryAt(int ordinal, uint64_t address, size_t bytes) {
  return primaryContext(ordinal).memoryAt(address, bytes);
}

std::shared_ptr<Pages> Context::memoryAt(uint64_t address, size_t bytes) {
  Lock lock(mutex);
  return holes.overlaps({address, address + bytes}) ? nullptr : allocations.find(address, bytes);
}

cu::Result upload(uint64_t target, uint64_t source, size_t bytes, cu::Stream handle) {
  if (!isStream(handle)) return cu::kInvalidHandle;
  Stream& stream = from(handle);
  const cu::Result result = copy(target, &stream.context, source, nullptr, bytes, stream);
  stream.waitUntil(stream.position());
  return result;
}

void addMemoryFunctions(cu::Driver& table) {
  table.MemGetInfo = [](size_t* free, size_t* total) {
    if (const cu::Result error = checkCurrent()) return error;
    *total = settings(currentContext()->ordinal).memoryBytes;
    return answer(free, *total - std::min(*total, usedBytes(*currentContext())));
  };
  table.MemAlloc = [](cu::Address* address, size_t bytes) {
    return currentContext() ? allocate(*currentContext(), address, bytes) : cu::kInvalidContext;
  };
  table.MemFree = [](cu::Address address) {
    if (const cu::Result error = checkNoCapture()) return error;
    ++blockingWaits();  // a real driver waits here for every running kernel
    return currentContext() ? release(*currentContext(), address) : cu::kInvalidContext;
  };

  // An emulated pool keeps no cache, so it is no more than its context.
  table.MemPoolCreate = [](cu::Pool* pool, const cu::PoolProperties* properties) {
    return answer(pool, reinterpret_cast<cu::Pool>(&primaryContext(properties->location.id)));
  };
  table.MemPoolSetAttribute = [](cu::Pool pool, int, void*) { return from(pool).status(); };
  table.MemPoolGetAttribute = [](cu::Pool pool, int attribute, void* value) {
    if (attribute != cu::kPoolReservedBytes) return cu::kInvalidValue;
    Lock lock(from(pool).mutex);
    return answer(static_cast<uint64_t*>(value), from(pool).usedBytes - from(pool).physicalBytes);
  };
  table.MemPoolSetAccess = [](cu::Pool pool, const cu::AccessDescription*, size_t) { return from(pool).status(); };
  table.MemPoolTrimTo = [](cu::Pool pool, size_t) { return from(pool).status(); };
  table.MemAllocFromPoolAsync = [](cu::Address* address, size_t bytes, cu::Pool pool, cu::Stream) {
    return allocate(from(pool), address, bytes);
  };
  table.MemFreeAsync = [](cu::Address address, cu::Stream stream) {
    if (const cu::Result error = checkNoCapture()) return error;
    Context& context = from(stream).context;
    if (!context.allocations.find(address, 1)) return cu::kInvalidValue;
    from(stream).queueOrRun([&context, address] { release(context, address); });
    return context.status();
  };

  table.MemHostRegister = [](void* data, size_t bytes, unsigned) {
    if (const cu::Result error = checkCurrent()) return error;
    if (const cu::Result error = checkNoCapture()) return error;
    if (takeFault(currentContext()->ordinal, Fault::Pin)) return cu::kOutOfMemory;
    return immortal<Registrations>().add({toAddress(data), toAddress(data) + bytes});
  };
  table.MemHostGetDevicePointer = [](cu::Address* address, void* data, unsigned) {
    const uint64_t begin = toAddress(data);
    const bool pinned = immortal<Registrations>().coverage({begin, begin + 1}) == Registrations::All;
    return pinned ? answer(address, begin) : cu::kInvalidValue;
  };
  table.MemHostUnregister = [](void* data) {
    if (const cu::Result error = checkNoCapture()) return error;
    return immortal<Registrations>().remove(toAddress(data));
  };

  table.MemsetD8Async = [](cu::Address address, unsigned char byte, size_t bytes, cu::Stream stream) {
    Context& context = from(stream).context;
    const auto pages = context.memoryAt(address, bytes);
    if (!pages) return cu::kInvalidValue;
    from(stream).queue(0, [pages, address, byte, bytes] { std::memset(toPointer(address), byte, bytes); });
    return context.status();
  };
  table.MemcpyHtoDAsync = [](cu::Address target, const void* source, size_t bytes, cu::Stream stream) {
    return copy(target, &from(stream).context, toAddress(source), nullptr, bytes, from(stream));
  };
  table.MemcpyDtoHAsync = [](void* target, cu::Address source, size_t bytes, cu::Stream stream) {
    return copy(toAddress(target), nullptr, source, &from(stream).context, bytes, from(stream));
  };
  table.MemcpyDtoDAsync = [](cu::Address target, cu::Address source, size_t bytes, cu::Stream stream) {
    return copy(target, &from(stream).context, source, &from(stream).context, bytes, from(stream));
  };
  table.MemcpyPeerAsync = [](cu::Address target, cu::Context to, cu::Address source, cu::Context origin, size_t bytes,
                             cu::Stream stream) {
    return copy(target, &from(to), source, &from(origin), bytes, from(stream));
  };
}

}  // namespace uvec::emulator
