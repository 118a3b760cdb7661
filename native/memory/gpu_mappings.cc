#include "memory/gpu_mappings.h"

namespace uvec {
namespace {

constexpr size_t kMostIdleReservations = 64;

// Retries a driver call that frees something, since its failure cannot be reported to anybody.
bool insist(Gpu& gpu, auto&& call) {
  makeCurrent(gpu.driver, gpu.context);
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (call() == cu::kSuccess) return true;
  }
  return gpu.lost();
}

void releaseHandle(Gpu& gpu, cu::MemoryHandle handle) {
  insist(gpu, [&] { return gpu.driver.MemRelease(handle); });
}

bool unmapAt(const GpuMappings::Reservation& reservation, Range range) {
  Gpu& gpu = reservation.gpu;
  return insist(gpu, [&] { return gpu.driver.MemUnmap(reservation.address + range.begin, range.size()); });
}

cu::Result mapAt(const GpuMappings::Reservation& reservation, Range range, cu::MemoryHandle handle) {
  Gpu& gpu = reservation.gpu;
  const cu::Address address = reservation.address + range.begin;
  makeCurrent(gpu.driver, gpu.context);
  if (const cu::Result error = gpu.driver.MemMap(address, range.size(), 0, handle, 0)) return error;
  const cu::AccessDescription own{gpu.location(), cu::kAccessReadWrite};
  if (const cu::Result error = gpu.driver.MemSetAccess(address, range.size(), &own, 1)) {
    unmapAt(reservation, range);
    return error;
  }
  // Where this fails, the driver takes copies between the two GPUs through the host by itself.
  if (!gpu.peers.empty()) gpu.driver.MemSetAccess(address, range.size(), gpu.peers.data(), gpu.peers.size());
  return cu::kSuccess;
}

}  // namespace

GpuMappings::Reservation* GpuMappings::reserve(Gpu& gpu, size_t bytes, size_t pieceBytes, size_t capacity) {
  const bool keepsSpare = Paging::current().actsLikeHardware(gpu);
  Lock lock(mutex_);
  auto best = idle_.end();
  std::pair<size_t, ptrdiff_t> bestScore{};
  for (auto at = idle_.begin(); at != idle_.end() && keepsSpare; ++at) {
    if (&at->gpu != &gpu || at->bytes < bytes || at->bytes >= 2 * bytes || at->pieceBytes != pieceBytes) continue;
    size_t useful = 0;
    for (const MappingPlace mapping : mappingsIn(*at, {0, capacity})) useful += mapping->range.upTo(capacity).size();
    const std::pair score{useful, -std::ssize(at->byEnd)};
    if (useful > 0 && (best == idle_.end() || score > bestScore)) std::tie(best, bestScore) = std::pair(at, score);
  }
  if (best != idle_.end()) {
    active_.splice(active_.end(), idle_, best);
    return &*best;
  }
  cu::Address address = 0;
  lock.unlock();
  if (reserveAddresses(gpu, address, bytes) != cu::kSuccess) return nullptr;
  lock.lock();
  active_.push_back({gpu, address, bytes, pieceBytes, keepsSpare});
  active_.back().place = std::prev(active_.end());
  return &active_.back();
}

cu::Result GpuMappings::reserveAddresses(Gpu& gpu, cu::Address& address, size_t bytes) {
  const cu::Result result = gpu.driver.MemAddressReserve(&address, bytes, 0, 0, 0);
  if (result == cu::kSuccess || !freeIdleReservations()) return result;
  makeCurrent(gpu.driver, gpu.context);
  return gpu.driver.MemAddressReserve(&address, bytes, 0, 0, 0);
}

// Returns false if no reservation could be freed.
bool GpuMappings::freeIdleReservations() noexcept {
  Lock lock(mutex_);
  const size_t before = idle_.size();
  for (Reservation& idle : idle_) {
    for (const MappingPlace mapping : mappingsIn(idle, kEverything)) unmap(mapping);
  }
  freeEmptyReservations();
  return idle_.size() < before;
}

void GpuMappings::giveBack(Reservation& reservation) noexcept {
  Lock lock(mutex_);
  markUnused(reservation, {0, reservation.bytes});
  idle_.splice(idle_.end(), active_, reservation.place);
  if (idle_.size() > kMostIdleReservations) {
    for (const MappingPlace mapping : mappingsIn(idle_.front(), kEverything)) unmap(mapping);
  }
  freeEmptyReservations();
}

void GpuMappings::freeEmptyReservations() {
  std::erase_if(idle_, [](Reservation& idle) {
    return idle.byEnd.empty() &&
           insist(idle.gpu, [&] { return idle.gpu.driver.MemAddressFree(idle.address, idle.bytes); });
  });
}

std::vector<GpuMappings::MappingPlace> GpuMappings::mappingsIn(Reservation& reservation, Range range) {
  std::vector<MappingPlace> found;
  const auto& byEnd = reservation.byEnd;
  for (auto at = byEnd.upper_bound(range.begin); at != byEnd.end() && at->second->range.begin < range.end; ++at) {
    found.push_back(at->second);
  }
  return found;
}

void GpuMappings::classify(Reservation& reservation, Range range) {
  for (const MappingPlace mapping : mappingsIn(reservation, range)) {
    const bool isSpare = !reservation.used.overlaps(mapping->range);
    if (isSpare == mapping->isSpare) continue;
    std::list<Mapping>& list = isSpare ? spare_ : inUse_;
    list.splice(list.end(), isSpare ? inUse_ : spare_, mapping);
    mapping->isSpare = isSpare;
  }
}

void GpuMappings::markUnused(Reservation& reservation, Range pieces) {
  reservation.used.remove(pieces);
  classify(reservation, pieces);
  if (reservation.keepsSpare && !reservation.gpu.lost()) return;
  for (const MappingPlace mapping : mappingsIn(reservation, pieces)) {
    if (mapping->isSpare) unmap(mapping);
  }
}

void GpuMappings::stopUsing(Reservation& reservation, Range pieces) noexcept {
  Lock lock(mutex_);
  markUnused(reservation, pieces);
}

cu::Result GpuMappings::use(Reservation& reservation, Range pieces, Layout layout) {
  Lock lock(mutex_);
  for (const MappingPlace mapping : mappingsIn(reservation, pieces)) {
    // A little use of a large mapping would keep all of it from being freed.
    const size_t inside = mapping->range.within(pieces).size();
    if (mapping->isSpare && mapping->range.size() > 2 * inside + layout.slackBytes) unmap(mapping);
  }
  reservation.used.add(pieces);
  classify(reservation, pieces);
  for (size_t at = pieces.begin; at < pieces.end;) {
    const auto next = reservation.byEnd.upper_bound(at);
    const size_t gapEnd = next == reservation.byEnd.end() ? reservation.bytes : next->second->range.begin;
    if (gapEnd <= at) {
      at = next->first;
      continue;
    }
    size_t end = std::min(roundDown(at, layout.unitBytes) + layout.unitBytes, pieces.end);
    const size_t lastPiece = pieces.end - reservation.pieceBytes;
    if (layout.isLastApart && at < lastPiece) end = std::min(end, lastPiece);
    if (layout.isFirstApart && at == pieces.begin) end = at + reservation.pieceBytes;
    if (end == pieces.end) end += layout.aheadBytes;
    if (const cu::Result error = map(reservation, {at, std::min(end, gapEnd)})) {
      markUnused(reservation, pieces);
      return error;
    }
  }
  return cu::kSuccess;
}

cu::Result GpuMappings::map(Reservation& reservation, Range range) {
  Gpu& gpu = reservation.gpu;
  cu::MemoryHandle handle = 0;
  bool hasHandle = false;
  for (size_t freed = 0; freed < range.size() && !spare_.empty();) {
    const size_t bytes = spare_.front().range.size();
    const bool suits = bytes == range.size() && &spare_.front().owner->gpu == &gpu;
    if (!unmap(spare_.begin(), suits ? &handle : nullptr)) break;
    hasHandle = suits;
    freed += bytes;
  }
  freeEmptyReservations();
  if (!hasHandle) {
    const cu::AllocationProperties properties = gpu.memoryProperties();
    makeCurrent(gpu.driver, gpu.context);
    if (const cu::Result error = gpu.driver.MemCreate(&handle, range.size(), &properties, 0)) return error;
  }
  if (const cu::Result error = mapAt(reservation, range, handle)) {
    releaseHandle(gpu, handle);
    return error;
  }
  reservation.byEnd[range.end] = inUse_.insert(inUse_.end(), {&reservation, range, handle});
  mappedBytes_ += range.size();
  return cu::kSuccess;
}

// The memory is released too, unless its handle is to be `kept`. If the driver refuses, the mapping stays.
bool GpuMappings::unmap(MappingPlace mapping, cu::MemoryHandle* kept) {
  Reservation& owner = *mapping->owner;
  if (!unmapAt(owner, mapping->range)) return false;
  if (kept) {
    *kept = mapping->handle;
  } else {
    releaseHandle(owner.gpu, mapping->handle);
  }
  mappedBytes_ -= mapping->range.size();
  owner.byEnd.erase(mapping->range.end);
  (mapping->isSpare ? spare_ : inUse_).erase(mapping);
  return true;
}

cu::Result GpuMappings::move(Reservation& from, Reservation& to) {
  Lock lock(mutex_);
  std::vector<MappingPlace> moving = mappingsIn(from, kEverything);
  std::erase_if(moving, [](MappingPlace mapping) { return mapping->isSpare; });
  for (size_t index = 0; index < moving.size(); ++index) {
    if (const cu::Result error = mapAt(to, moving[index]->range, moving[index]->handle)) {
      while (index-- > 0) unmapAt(to, moving[index]->range);
      return error;
    }
  }
  for (const MappingPlace mapping : moving) {
    // If the driver refuses, the old addresses keep showing the memory, and so must never be used again.
    if (!unmapAt(from, mapping->range)) from.pieceBytes = 0;
    to.byEnd.insert(from.byEnd.extract(mapping->range.end));
    mapping->owner = &to;
  }
  to.used = std::exchange(from.used, {});
  return cu::kSuccess;
}

bool GpuMappings::releaseSpare() noexcept {
  Lock lock(mutex_);
  bool any = false;
  while (!spare_.empty() && unmap(spare_.begin())) any = true;
  freeEmptyReservations();
  return any;
}

}  // namespace uvec
