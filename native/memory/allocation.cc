#include "memory/allocation.h"

#include "memory/retirement.h"

namespace uvec {

std::shared_ptr<Allocation> Allocation::create(Caller& caller, MemoryResource& resource, size_t bytes, bool counted) {
  const int device = resource.device;
  if (device != kHost && !caller.find(device)) return nullptr;
  counted &= resource.countsEachAllocation();
  Usage& usage = Usage::of(device);
  if (counted && !usage.reserve(caller, bytes)) return nullptr;
  // It gives the reservation back if there is no memory to go with it.
  auto allocation = std::make_shared<Allocation>(device, nullptr, counted ? bytes : 0);
  allocation->memory_ = resource.allocate(caller, bytes);
  if (!allocation->memory_) return nullptr;
  usage.confirm();
  return allocation;
}

Allocation::Allocation(int onDevice, MemoryPtr memory, size_t reserved)
    : countedBytes(reserved), device(onDevice), memory_(std::move(memory)) {
  if (countedBytes > 0) Usage::of(device).noteInTransit(1);
}

Allocation::~Allocation() {
  if (memory_) {
    Events work = pending_ ? std::move(pending_->work) : Events();
    memory_->abandon(work);
    retire(device, std::move(memory_), countedBytes, std::move(work));
  }
  Usage::of(device).release(countedBytes);
  if (countedBytes > 0 && holders_ == 0) Usage::of(device).noteInTransit(-1);
  if (device == kHost) fitHostCache();
}

void Allocation::addHolder() {
  if (countedBytes > 0 && holders_++ == 0) Usage::of(device).noteInTransit(-1);
}

void Allocation::removeHolder() {
  if (countedBytes > 0 && --holders_ == 0) Usage::of(device).noteInTransit(1);
}

std::mutex& Allocation::mutex() const { return immortal<std::array<std::mutex, 61>>()[toAddress(this) / 16 % 61]; }

Allocation::Pending& Allocation::pending() {
  if (!pending_) pending_ = std::make_unique<Pending>();
  return *pending_;
}

void Allocation::outlast(const EventPtr& event) {
  Lock lock(mutex());
  addEvent(pending().work, event);
}

EventPtr Allocation::birth() {
  if (!memory_->gpu || born_) return nullptr;
  Lock lock(mutex());
  EventPtr& event = pending().birth;
  if (memory_->streamOrdered) {
    memory_->gpu->bind();
    event = memory_->gpu->streams().memory().record();
    memory_->streamOrdered = false;
  }
  if (event && event->ended()) event = nullptr;
  born_ = !event;
  return event;
}

}  // namespace uvec
