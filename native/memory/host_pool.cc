// Host memory: slabs for small pieces, and whole blocks for large ones.
#include <algorithm>
#include <bit>
#include <list>
#include <set>

#include "memory/host_cache.h"
#include "memory/marker.h"
#include "memory/resource.h"
#include "memory/retirement.h"
#include "platform/error.h"
#include "platform/process.h"

namespace uvec {
namespace {

constexpr size_t kSlabBytes = Pages::kHugePage;
constexpr size_t kSmallest = 16;
constexpr size_t kLargestInSlab = 256 * KiB;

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

std::shared_ptr<HostBlock> takeBlock(size_t bytes, bool& fresh) {
  auto cached = hostCache().take([&](const HostBlock& block, size_t size) { return block.isWhole() && size == bytes; });
  fresh = !cached;
  if (cached) return cached;
  hostCache().fit();
  try {
    return HostBlock::create(bytes);
  } catch (const Error&) {
    hostCache().shrink(0);
    return HostBlock::create(bytes);
  }
}

void returnBlock(std::shared_ptr<HostBlock> block) {
  const size_t bytes = block->pages->size();
  hostCache().add(std::move(block), bytes);
}

class HostPool {
 public:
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

 private:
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
  ~SlabPiece() override {
    markFreed(address, slab->pieceBytes);
    immortal<HostPool>().returnPiece(slab, address - toAddress(block->pages->data()));
  }

  Slab* slab;
};

struct WholeBlock : Memory {
  explicit WholeBlock(size_t bytes) {
    block = takeBlock(blockSizeFor(bytes), zeroed);
    address = toAddress(block->pages->data());
  }
  ~WholeBlock() override {
    markFreed(address, block->pages->size());
    returnBlock(std::move(block));
  }
};

struct HostResource : MemoryResource {
  HostResource() : MemoryResource(kHost) {}

  size_t reservedBytes() override { return HostBlock::reservedBytes(); }
  void trim() override { hostCache().shrink(0); }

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
      error.missingBytes = bytes;
      throw;
    }
  }
};

}  // namespace

void checkMachineHas(size_t bytes) {
  if (bytes <= systemBytes()) return;
  fail("OUT_OF_MEMORY", "cannot allocate ", formatBytes(bytes), " on cpu: the machine has ", formatBytes(systemBytes()),
       ".");
}

MemoryPtr allocateOnHost(size_t bytes) {
  if (bytes <= kLargestInSlab && !checking()) return std::make_unique<SlabPiece>(bytes);
  checkMachineHas(bytes);
  return std::make_unique<WholeBlock>(bytes);
}

MemoryResource& hostPool() { return immortal<HostResource>(); }

}  // namespace uvec
