// Paged mirrors on the host. A reservation can be read and written throughout, so that no array over it ever faults.
// A piece takes memory when it is first touched, and gives it back with MADV_DONTNEED once it has been unpinned.
#include "memory/host_cache.h"
#include "memory/marker.h"
#include "memory/paged.h"
#include "platform/error.h"

namespace uvec {
namespace {

// A block that has come from the cache still has its earlier pieces. They are spare until its new mirror uses them.
class PagedBlock : public HostBlock {
 public:
  // Takes the first of the sizes that the system grants. Null if all are refused.
  static std::shared_ptr<PagedBlock> reserve(const std::vector<size_t>& sizes, size_t piece) {
    for (const size_t addresses : sizes) {
      try {
        return {new PagedBlock(addresses, piece), destroy};
      } catch (const Error&) {
        hostCache().shrink(0);  // its blocks hold addresses too
      }
    }
    return nullptr;
  }

  // Both return how many bytes are spare afterwards.
  size_t use(Range pieces) {
    Lock lock(piecesMutex_);
    used_.add(pieces);
    resident_.add(pieces);
    setResidentBytes(resident_.size());
    return resident_.size() - used_.size();
  }

  size_t stopUsing(Range pieces) {
    Lock lock(piecesMutex_);
    used_.remove(pieces);
    return resident_.size() - used_.size();
  }

  void dropSpare() noexcept override {
    Lock lock(piecesMutex_);
    try {
      for (const Range part : resident_.partsOf(kEverything)) {
        for (const Range spare : used_.gapsIn(part)) {
          unpin(spare.shifted(toAddress(pages->data())), [this, spare] { discardUnused(spare); });
          resident_.remove(spare);
        }
      }
    } catch (const std::exception&) {
      // The system has refused a thread. The pieces stay spare until the next time.
    }
    setResidentBytes(resident_.size());
  }

  const size_t addressBytes, pieceBytes;

 private:
  PagedBlock(size_t addresses, size_t piece)
      : HostBlock(roundUp(addresses, 64 * KiB), piece), addressBytes(addresses), pieceBytes(piece) {}

  // Some of the pieces may have been taken and written again since they were given up.
  void discardUnused(Range range) {
    constexpr size_t kBytesUnderLock = 16 * MiB;
    for (size_t at = range.begin; at < range.end; at += kBytesUnderLock) {
      Lock lock(piecesMutex_);
      for (const Range gap : resident_.gapsIn(range.within({at, at + kBytesUnderLock}))) pages->discard(gap);
    }
  }

  std::mutex piecesMutex_;
  RangeSet used_, resident_;
};

class HostPages : public PagedMemory {
 public:
  explicit HostPages(const std::shared_ptr<PagedBlock>& reserved)
      : PagedMemory(nullptr, reserved->pieceBytes, reserved->addressBytes), paged_(*reserved) {
    block = reserved;
    address = toAddress(block->pages->data());
  }

  ~HostPages() override {
    for (const Range part : backed.partsOf({0, 16 * MiB})) markFreed(address + part.begin, part.size());
    hostCache().noteSpare(block, 0);
    const size_t residentBytes = paged_.stopUsing(kEverything);
    if (!hasMoved_) hostCache().add(std::move(block), residentBytes);
  }

  bool commit(Caller&, Range pieces, Demand) override {
    checkMachineHas(backed.size() + pieces.size());
    hostCache().noteSpare(block, paged_.use(pieces));
    hostCache().fit();
    return true;
  }

  void decommit(Range pieces) noexcept override {
    paged_.stopUsing(pieces);
    paged_.dropSpare();
    hostCache().noteSpare(block, 0);
  }

  std::unique_ptr<PagedMemory> relocate(size_t capacity) override {
    const auto target = PagedBlock::reserve(Paging::current().addressesFor(capacity, pieceBytes), pieceBytes);
    if (!target) return nullptr;
    auto moved = std::make_unique<HostPages>(target);
    for (const Range part : backed.partsOf(kEverything)) {
      const Range pieces{part.begin, roundUp(part.end, pieceBytes)};
      target->use(pieces);
      movePages(target->pages->data() + pieces.begin, block->pages->data() + pieces.begin, pieces.size());
    }
    hasMoved_ = true;
    return moved;
  }

 private:
  PagedBlock& paged_;
  bool hasMoved_ = false;  // so its registrations are of pages that it no longer has
};

// The pool counts all blocks, and shares the cache.
struct HostPager : MemoryResource {
  HostPager() : MemoryResource(kHost) {}

  MemoryPtr allocate(Caller&, size_t capacity) override {
    const Paging paging = Paging::current();
    const std::vector<size_t> sizes = paging.addressesFor(capacity, paging.pieceBytes);
    if (sizes.empty()) return nullptr;
    const size_t addresses = sizes.front();
    // A block with far fewer pieces would have to be cleared for little gain, and one with far more suits another.
    const auto cached = hostCache().take([&](const HostBlock& block, size_t bytes) {
      if (block.isWhole() || bytes < capacity / 2 || bytes > capacity + capacity / 8 + paging.pieceBytes) return false;
      const auto& paged = static_cast<const PagedBlock&>(block);
      return paged.addressBytes >= addresses && paged.addressBytes < 2 * addresses &&
             paged.pieceBytes == paging.pieceBytes;
    });
    const auto block =
        cached ? std::static_pointer_cast<PagedBlock>(cached) : PagedBlock::reserve(sizes, paging.pieceBytes);
    if (!block) return nullptr;
    auto memory = std::make_unique<HostPages>(block);
    memory->zeroed = !cached;
    return memory;
  }
};

}  // namespace

MemoryResource& hostPager() { return immortal<HostPager>(); }

}  // namespace uvec
