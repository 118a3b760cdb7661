// Host memory: slabs for small pieces, whole blocks for large ones, and a cache, since pinning costs many copies.
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <list>
#include <set>

#include "memory/resource.h"
#include "memory/retirement.h"
#include "memory/usage.h"
#include "platform/error.h"

namespace uvec {
namespace {

constexpr size_t kSlabBytes = Pages::kHugePage;
constexpr size_t kSmallest = 16;
constexpr size_t kLargestInSlab = 256 * KiB;

size_t systemBytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

// Eight sizes to each power of two: the waste stays under an eighth, and a freed block suits its neighbours.
size_t blockSizeFor(size_t bytes) { return roundUp(bytes, std::max(64 * KiB, std::bit_floor(bytes) / 8)); }

struct Slab;
using SlabPlace = std::list<Slab>::iterator;

struct Slab {
  std::shared_ptr<HostBlock> block;
  size_t pieceBytes;
  size_t untouchedFrom = 0;
  size_t taken = 0;
  std::vector<uint32_t> freed{};
  SlabPlace place{};

  bool full() const { return taken == kSlabBytes / pieceBytes; }
};

class HostPool {
 public:
  std::shared_ptr<HostBlock> takeBlock(size_t bytes, bool& fresh) {
    Lock lock(cacheMutex_);
    const auto found = std::ranges::find_if(cache_, [&](const auto& block) { return block->pages->size() == bytes; });
    fresh = found == cache_.end();
    if (fresh) {
      lock.unlock();
      return createBlock(bytes);
    }
    auto block = std::move(*found);
    cache_.erase(found);
    cachedBytes_ -= bytes;
    return block;
  }

  void returnBlock(std::shared_ptr<HostBlock> block) {
    if (block->pages->size() > cacheLimit() || checking()) return;
    Lock lock(cacheMutex_);
    cachedBytes_ += block->pages->size();
    cache_.push_front(std::move(block));
    lock.unlock();
    shrinkCache(cacheLimit());
  }

  void fitCache() {
    const Usage& usage = Usage::of(kHost);
    const size_t limit = std::min<size_t>(usage.limit(), availableBytes), used = usage.used();
    const size_t room = std::max(limit - std::min(limit, used), kAlwaysCached);
    if (cachedBytes_ > room) shrinkCache(room);
  }

  void shrinkCache(size_t limit) {
    std::vector<std::shared_ptr<HostBlock>> dropped;  // outlives the lock
    Lock lock(cacheMutex_);
    while (cachedBytes_ > limit || cache_.size() > kMaxCachedBlocks) {
      cachedBytes_ -= dropped.emplace_back(std::move(cache_.back()))->pages->size();
      cache_.pop_back();
    }
  }

  // The slab lasts until its last piece is returned.
  std::pair<Slab*, size_t> takePiece(size_t pieceBytes) {
    Lock lock(slabMutex_);
    auto& open = withRoom_[std::countr_zero(pieceBytes)];
    bool fresh = false;
    if (open.empty()) {
      const SlabPlace added = slabs_.insert(slabs_.end(), {takeBlock(kSlabBytes, fresh), pieceBytes});
      added->place = added;
      open.insert(&*added);
    }
    Slab* slab = *open.begin();
    size_t offset = slab->untouchedFrom;
    if (slab->freed.empty()) {
      slab->untouchedFrom += pieceBytes;
    } else {
      offset = slab->freed.back();
      slab->freed.pop_back();
    }
    ++slab->taken;
    if (slab->full()) open.erase(open.begin());
    return {slab, offset};
  }

  void returnPiece(Slab* slab, size_t offset) {
    Lock lock(slabMutex_);
    auto& open = withRoom_[std::countr_zero(slab->pieceBytes)];
    if (slab->full()) open.insert(slab);
    slab->freed.push_back(offset);
    if (--slab->taken > 0) return;
    open.erase(slab);
    auto block = std::move(slab->block);
    slabs_.erase(slab->place);
    lock.unlock();
    returnBlock(std::move(block));
  }

  // The machine's memory, or the cgroup's.
  std::atomic<size_t> availableBytes = systemBytes();

 private:
  static constexpr size_t kMaxCachedBlocks = 256;
  // So that small vectors and staged copies do not map and pin a block each time, even at the limit.
  static constexpr size_t kAlwaysCached = 2 * kSlabBytes;

  size_t cacheLimit() const { return std::min(4 * GiB, availableBytes / 16); }

  std::shared_ptr<HostBlock> createBlock(size_t bytes) {
    fitCache();
    try {
      return HostBlock::create(bytes);
    } catch (const Error&) {
      shrinkCache(0);
      return HostBlock::create(bytes);
    }
  }

  std::mutex cacheMutex_;
  std::list<std::shared_ptr<HostBlock>> cache_;  // the most recently freed first
  std::atomic<size_t> cachedBytes_ = 0;

  std::mutex slabMutex_;
  std::list<Slab> slabs_;
  std::array<std::set<Slab*>, std::bit_width(kLargestInSlab)> withRoom_;
};

struct SlabPiece : Memory {
  explicit SlabPiece(size_t bytes) {
    const auto [owner, offset] = immortal<HostPool>().takePiece(std::bit_ceil(std::max(bytes, kSmallest)));
    slab = owner;
    block = slab->block;
    address = toAddress(block->pages->data()) + offset;
  }
  ~SlabPiece() override { immortal<HostPool>().returnPiece(slab, address - toAddress(block->pages->data())); }

  Slab* slab;
};

struct WholeBlock : Memory {
  explicit WholeBlock(size_t bytes) {
    block = immortal<HostPool>().takeBlock(blockSizeFor(bytes), zeroed);
    address = toAddress(block->pages->data());
  }
  ~WholeBlock() override { immortal<HostPool>().returnBlock(std::move(block)); }
};

}  // namespace

MemoryPtr allocateOnHost(size_t bytes) {
  if (bytes <= kLargestInSlab && !checking()) return std::make_unique<SlabPiece>(bytes);
  // The system might promise this much, and end the process when it is touched.
  static const size_t total = systemBytes();
  if (bytes > total) {
    fail("OUT_OF_MEMORY", "cannot allocate ", formatBytes(bytes), " on cpu: the machine has ", formatBytes(total), ".");
  }
  return std::make_unique<WholeBlock>(bytes);
}

namespace {

struct HostResource : MemoryResource {
  HostResource() : MemoryResource(kHost) {}

  size_t reservedBytes() override { return HostBlock::reservedBytes(); }
  void trim() override { immortal<HostPool>().shrinkCache(0); }

  // If the system refuses while blocks are still being unpinned, the caller waits for those.
  MemoryPtr allocate(Caller& caller, size_t bytes) override {
    const uint64_t releasedBefore = releasedCount(kHost);
    try {
      return allocateOnHost(bytes);
    } catch (Error& error) {
      if (bytes > systemBytes()) throw;
      if (awaitRetired(caller, kHost) || awaitReleased(caller, kHost) || releasedCount(kHost) != releasedBefore)
        return nullptr;
      error.fullDevice = kHost;  // garbage may hold mirrors, or the addresses of disposed ones
      throw;
    }
  }
};

}  // namespace

MemoryResource& hostPool() { return immortal<HostResource>(); }

void fitHostCache() { immortal<HostPool>().fitCache(); }

void setCgroupLimit(size_t bytes) { immortal<HostPool>().availableBytes = std::min(bytes, systemBytes()); }

}  // namespace uvec
