#include "memory/allocation.h"

#include "memory/host_cache.h"
#include "memory/retirement.h"

namespace uvec {

std::shared_ptr<Allocation> Allocation::create(Caller& caller, MemoryResource& resource, size_t bytes, bool counted) {
  const int device = resource.device;
  if (device != kHost && !caller.find(device)) return nullptr;
  counted &= resource.countsEachAllocation();
  Usage& usage = Usage::of(device);
  if (counted && !usage.reserve(caller, bytes, bytes)) return nullptr;
  // It gives the reservation back if there is no memory to go with it.
  auto allocation = std::make_shared<Allocation>(device, nullptr, counted ? bytes : 0);
  allocation->memory_ = resource.allocate(caller, bytes);
  if (!allocation->memory_) return nullptr;
  usage.confirm();
  return allocation;
}

std::shared_ptr<Allocation> Allocation::forMirror(Caller& caller, int device, size_t capacity, Range needed) {
  if (capacity < Paging::current().fromBytes) return create(caller, poolOf(device), capacity);
  if (device != kHost && !caller.find(device)) return nullptr;
  MemoryPtr memory = pagerOf(device).allocate(caller, capacity);
  if (!memory) return create(caller, poolOf(device), capacity);
  auto allocation = std::make_shared<Allocation>(device, std::move(memory), 0);
  return allocation->back(caller, {needed, capacity}) ? allocation : nullptr;
}

Allocation::Allocation(int onDevice, MemoryPtr memory, size_t reserved)
    : device(onDevice),
      counts_(reserved > 0 || (memory && memory->isPaged)),
      countedBytes_(reserved),
      memory_(std::move(memory)) {
  if (counts_) Usage::of(device).noteInTransit(1);
}

Allocation::~Allocation() {
  if (memory_) {
    Events work = pending_ ? std::move(pending_->work) : Events();
    if (pending_ && pending_->birth) addEvent(work, pending_->birth);
    memory_->abandon(work);
    retire(device, std::move(memory_), countedBytes_, std::move(work));
  }
  Usage::of(device).release(countedBytes_);
  if (counts_ && holders_ == 0) Usage::of(device).noteInTransit(-1);
  if (device == kHost) hostCache().fit();
}

void Allocation::addHolder() {
  if (counts_ && holders_++ == 0) Usage::of(device).noteInTransit(-1);
}

void Allocation::removeHolder() {
  if (counts_ && --holders_ == 0) Usage::of(device).noteInTransit(1);
}

Range Allocation::piecesOf(Range range, size_t capacity) const {
  const size_t piece = paged()->pieceBytes;
  return range.empty() ? Range{} : Range{roundDown(range.begin, piece), std::min(roundUp(range.end, piece), capacity)};
}

bool Allocation::isBacked(Range range) {
  Lock lock(paged()->mutex);
  return paged()->backed.contains(range);
}

bool Allocation::isPartlyBacked(Range range) {
  Lock lock(paged()->mutex);
  return paged()->backed.overlaps(range);
}

Range Allocation::backedAround(Range range) {
  Lock lock(paged()->mutex);
  return paged()->backed.runAt(range.begin);
}

size_t Allocation::unbackedBytes(Range range) {
  Lock lock(paged()->mutex);
  return totalSize(paged()->backed.gapsIn(range));
}

bool Allocation::back(Caller& caller, Demand demand) {
  PagedMemory& memory = *paged();
  const Range pieces = piecesOf(demand.range, demand.capacity);
  Lock lock(memory.mutex);
  const std::vector<Range> gaps = memory.backed.gapsIn(pieces);
  const size_t bytes = totalSize(gaps);
  Usage& usage = Usage::of(device);
  if (bytes > 0 && !usage.reserve(caller, bytes, pieces.size())) return false;
  // A gap that begins within a piece is the rest of one in which the capacity used to end. That has its memory.
  const auto toPieces = [&](Range gap) {
    return Range{roundUp(gap.begin, memory.pieceBytes), roundUp(gap.end, memory.pieceBytes)};
  };
  size_t done = 0;
  const auto undo = [&] {
    while (done-- > 0) memory.decommit(toPieces(gaps[done]));
    usage.release(bytes);
  };
  try {
    while (done < gaps.size() && (toPieces(gaps[done]).empty() || memory.commit(caller, toPieces(gaps[done]), demand)))
      ++done;
  } catch (...) {
    undo();
    throw;
  }
  if (done < gaps.size()) {
    undo();
    return false;
  }
  memory.backed.add(pieces);
  countedBytes_ += bytes;
  usage.confirm();
  return true;
}

void Allocation::unback(Range range) {
  PagedMemory& memory = *paged();
  Lock lock(memory.mutex);
  const std::vector<Range> parts = memory.backed.partsOf(range);
  for (const Range part : parts) {
    const Range pieces{roundUp(part.begin, memory.pieceBytes), roundUp(part.end, memory.pieceBytes)};
    if (!pieces.empty()) memory.decommit(pieces);
  }
  memory.backed.remove(range);
  countedBytes_ -= totalSize(parts);
  Usage::of(device).release(totalSize(parts));
}

bool Allocation::relocate(size_t capacity) {
  auto moved = paged()->relocate(capacity);
  if (!moved) return false;
  moved->backed = std::move(paged()->backed);
  memory_ = std::move(moved);
  return true;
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
