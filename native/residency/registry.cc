#include "residency/registry.h"

#include <algorithm>
#include <set>
#include <utility>

#include "lease/record_index.h"
#include "platform/error.h"
#include "platform/executor.h"

namespace uvec {
namespace {

using control::Header;
using control::kMaxVectors;

constexpr size_t kGenerations = size_t{1} << 30;
constexpr size_t kAnchorsPerVector = 64;  // those of disposed vectors last until a collection

int32_t liveState(size_t id) { return static_cast<int32_t>(id / kMaxVectors << 1); }

struct Registry {
  VectorPtr find(size_t id) const {
    const size_t slot = id % kMaxVectors;
    return slot < vectors.size() && vectors[slot] && vectors[slot]->id == id ? vectors[slot] : nullptr;
  }

  std::mutex mutex;
  std::vector<VectorPtr> vectors;
  std::vector<size_t> freeIds;   // the last id of each free slot
  std::set<size_t> disposedIds;  // waiting for leases to end

  Pages anchorBytes{kAnchorsPerVector * control::get().vectorLimit, Pages::Kind::Sparse};
  std::vector<size_t> anchoredIds;
  std::vector<uint32_t> freeAnchors;
  std::vector<size_t> abandonedIds;
  std::mutex abandonedMutex;  // held while they are ended, so that whoever is short of memory can wait for that
};

void endVector(size_t id) {
  Locked<Registry> registry;
  const VectorPtr vector = registry->find(id);
  if (!vector) return;
  registry->vectors[vector->slot()] = nullptr;
  registry->disposedIds.erase(id);
  registry.unlock();
  vector->destroy();
  registry.lock();
  registry->freeIds.push_back(id);
}

}  // namespace

bool isLeased(size_t id) { return control::hasLease(id % kMaxVectors, liveState(id)); }

VectorPtr registerVector(const Caller& creator, size_t length, size_t capacity, int home) {
  const Locked<Registry> registry;
  size_t id = registry->vectors.size();
  if (!registry->freeIds.empty()) {
    id = registry->freeIds.back();
    registry->freeIds.pop_back();
  } else if (id < control::get().vectorLimit) {
    registry->vectors.emplace_back();
  } else {
    fail("LIMIT", id, " vectors are alive, which is the limit. Dispose some, or use views of larger ones.");
  }
  id = id / kMaxVectors + 1 < kGenerations ? id + kMaxVectors : id % kMaxVectors + kMaxVectors;

  auto vector = std::make_shared<Vector>(id, creator, length, capacity, home);
  vector->header().offer = 0;
  vector->header().state = liveState(id);
  vector->header().bumpEpoch();
  return registry->vectors[vector->slot()] = vector;
}

VectorFinder::VectorFinder() : lock_(immortal<Registry>().mutex) {}
VectorPtr VectorFinder::operator()(size_t id) const { return immortal<Registry>().find(id); }
VectorPtr findVector(size_t id) { return VectorFinder()(id); }

void disposeVector(size_t id) {
  Locked<Registry> registry;
  const VectorPtr vector = registry->find(id);
  if (!vector) return;
  // In this order: a lease that the scan misses sees the new epoch, and one that it finds sees the new state
  // when it ends.
  vector->header().state = liveState(id) | Header::kDisposed;
  vector->header().bumpEpoch();
  if (isLeased(id)) {
    registry->disposedIds.insert(id);
    return;
  }
  registry.unlock();
  endVector(id);
}

void finishDisposal(size_t slot) {
  Locked<Registry> registry;
  if (slot >= registry->vectors.size() || !registry->vectors[slot]) return;
  const size_t id = registry->vectors[slot]->id;
  if (!registry->disposedIds.contains(id) || isLeased(id)) return;
  registry.unlock();
  endVector(id);
}

void finishDisposals() {
  Locked<Registry> registry;
  const auto ids = registry->disposedIds;
  registry.unlock();
  for (const size_t id : ids) finishDisposal(id % kMaxVectors);
}

std::byte* createAnchor(size_t id) {
  const Locked<Registry> registry;
  size_t index = registry->anchoredIds.size();
  if (!registry->freeAnchors.empty()) {
    index = registry->freeAnchors.back();
    registry->freeAnchors.pop_back();
  } else if (index < registry->anchorBytes.size()) {
    registry->anchoredIds.emplace_back();
  } else {
    fail("LIMIT", "the program still refers to ", registry->anchorBytes.size(),
         " vectors, disposed or not, which is the limit.");
  }
  registry->anchoredIds[index] = id;
  return registry->anchorBytes.data() + index;
}

void reuseAnchor(size_t number, size_t id) {
  const Locked<Registry> registry;
  if (number >= registry->anchoredIds.size() || registry->anchoredIds[number] == 0) fail("ARGUMENT", "no such anchor.");
  registry->anchoredIds[number] = id;
}

size_t anchorNumber(const void* anchor) {
  return toAddress(anchor) - toAddress(immortal<Registry>().anchorBytes.data());
}

size_t anchoredVector(const void* anchor) {
  const size_t index = anchorNumber(anchor);
  const Locked<Registry> registry;
  return index < registry->anchoredIds.size() ? registry->anchoredIds[index] : 0;
}

void dropAnchor(const void* anchor) {
  const size_t index = anchorNumber(anchor);
  const Locked<Registry> registry;
  const size_t id = std::exchange(registry->anchoredIds[index], 0);
  registry->freeAnchors.push_back(index);
  if (!registry->find(id)) return;
  registry->abandonedIds.push_back(id);
  if (registry->abandonedIds.size() == 1) postCleanup(Pool::Compute, endAbandonedVectors);
}

void endAbandonedVectors() {
  Lock ending(immortal<Registry>().abandonedMutex);
  Locked<Registry> registry;
  const auto ids = std::exchange(registry->abandonedIds, {});
  registry.unlock();
  for (const size_t id : ids) endVector(id);
}

}  // namespace uvec
