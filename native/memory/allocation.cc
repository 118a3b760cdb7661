#include "memory/allocation.h"

#include "memory/retirement.h"

namespace uvec {

std::shared_ptr<Allocation> Allocation::create(Caller& caller, int device, size_t bytes, bool counted) {
  Gpu* gpu = device == kHost ? nullptr : caller.use(device);
  if (device != kHost && !gpu) return nullptr;
  Usage& usage = Usage::of(device);
  if (counted && !usage.reserve(caller, bytes)) return nullptr;
  // It gives the reservation back if there is no memory to go with it.
  auto allocation = std::make_shared<Allocation>(device, nullptr, counted ? bytes : 0);
  allocation->memory_ = gpu ? allocateOnGpu(caller, *gpu, bytes) : allocateOnHost(bytes);
  if (!allocation->memory_) return nullptr;
  usage.confirm();
  return allocation;
}

Allocation::Allocation(int onDevice, MemoryPtr memory, size_t reserved)
    : device(onDevice), countedBytes(reserved), memory_(std::move(memory)) {}

Allocation::~Allocation() {
  if (memory_) {
    memory_->abandon(work_);
    retire(device, std::move(memory_), countedBytes, std::move(work_));
  }
  Usage::of(device).release(countedBytes);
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

}  // namespace uvec
