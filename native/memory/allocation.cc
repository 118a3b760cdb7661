#include "memory/allocation.h"

#include "memory/retirement.h"

namespace uvec {
namespace {

struct Usage {
  std::atomic<size_t> used, peak, mirrors;
};

std::array<Usage, kDeviceCount> usages;

}  // namespace

std::shared_ptr<Allocation> Allocation::create(Caller& caller, int device, size_t bytes) {
  MemoryPtr memory;
  if (device == kHost) {
    memory = allocateOnHost(bytes);
  } else if (Gpu* gpu = caller.use(device)) {
    memory = allocateOnGpu(caller, *gpu, bytes);
  }
  return memory ? std::make_shared<Allocation>(device, std::move(memory), bytes) : nullptr;
}

Allocation::Allocation(int onDevice, MemoryPtr memory, size_t size)
    : device(onDevice), bytes(size), memory_(std::move(memory)) {
  Usage& usage = usages[device];
  const size_t used = usage.used += bytes;
  size_t peak = usage.peak;
  while (peak < used && !usage.peak.compare_exchange_weak(peak, used)) {
  }
}

Allocation::~Allocation() {
  retire(device, std::move(memory_), bytes, std::move(work_));
  usages[device].used -= bytes;
}

void Allocation::outlast(const EventPtr& event) {
  Lock lock(mutex_);
  addEvent(work_, event);
}

EventPtr Allocation::birth() {
  if (!memory_->gpu) return nullptr;
  Lock lock(mutex_);
  if (memory_->streamOrdered) {
    memory_->gpu->bind();
    birth_ = memory_->gpu->streams().memory().record();
    memory_->streamOrdered = false;
  }
  if (birth_ && birth_->ended()) birth_ = nullptr;
  return birth_;
}

MemoryStats memoryStats(int device) {
  const Usage& usage = usages[device];
  MemoryStats stats{usage.used, 0, usage.peak, 0, usage.mirrors};
  if (device == kHost) {
    stats.reservedBytes = HostBlock::reservedBytes();
    stats.pinnedBytes = HostBlock::pinnedBytes();
  } else if (Gpu* gpu = Gpu::ifStarted(device)) {
    stats.reservedBytes = reservedOnGpu(*gpu);
  }
  return stats;
}

void countMirror(int device, int change) { usages[device].mirrors += change; }

}  // namespace uvec
