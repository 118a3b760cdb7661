// The native half of a vector: its mirrors, and which parts of them are valid. Leases decide who may touch what;
// this only records it. Everything but `id` and `exposed` is guarded by the mutex that `lock` takes.
#pragma once

#include <utility>

#include "lease/control_block.h"
#include "memory/arena.h"
#include "memory/exportable.h"
#include "platform/range_set.h"
#include "platform/small_mutex.h"
#include "residency/extents.h"

namespace uvec {

struct Mirror {
  std::shared_ptr<Allocation> allocation;
  size_t offset = 0;
  UseOrder::Place place{};
  bool isPaged = false;  // its memory is paged and its alone, so it can grow and free pieces
  bool isClean = false;  // its memory was all zeros when this vector got it

  int device() const { return allocation->device; }
  uint64_t address() const { return allocation->memory().address + offset; }
  Memory::Origin origin() const { return allocation->memory().origin; }
  ExportableMemory* exportable() const { return ExportableMemory::of(allocation->memory()); }
  bool canBeLent() const { return exportable() && exportable()->descriptor; }
};

struct Transfers {
  struct Tally {
    uint64_t count = 0, bytes = 0;
  } toHost, toDevice;
};

using VectorLock = std::unique_lock<SmallMutex>;

class Vector : Immovable {
 public:
  // It has no mirror yet.
  Vector(size_t vectorId, const Caller& creator, size_t length, size_t capacity, int madeOn);

  // Throws DISPOSED. Drops the mirrors of GPUs that have been lost.
  VectorLock lock();
  // The same, and throws RANGE for a range past the capacity.
  VectorLock lock(Range checked);
  // Frees the mirrors as soon as their queued work has ended.
  void destroy();

  size_t slot() const { return id % control::kMaxVectors; }
  control::Header& header() const { return control::get().headers[slot()]; }
  size_t length() const { return length_; }
  size_t capacity() const { return capacity_; }
  void checkRange(Range range) const {
    if (range.begin > range.end || (range.end > capacity_ && !range.empty())) failOutside(range);
  }

  const Mirror* mirror(int device) const {
    for (const Mirror& each : mirrors_) {
      if (each.device() == device) return &each;
    }
    return nullptr;
  }
  // Makes the mirror if there is none, and backs `parts` of it. Null while the caller is blocked.
  const Mirror* ensureMirror(Caller& caller, int device, Ranges parts);
  void noteUse(const Mirror& used, Ranges parts) const;
  void dropMirror(int device);
  // Frees whole pieces of a paged mirror. No work may be using them.
  void dropPieces(int device, Range pieces);
  // Whether the mirror may be spilled, and that would give memory back to the device. It takes the lock itself.
  bool canSpillFrom(int device);

  // What the mirror counts against the limit, or 0 if other vectors share its memory. It takes the lock itself.
  size_t unsharedBytesOn(int device);

  // Whether it has mirrors, and all of them are paged. Only then do the next two calls apply.
  bool isPaged() const;
  // No work may be using what is cut off.
  void setCapacity(size_t capacity);
  // Gives a mirror that no work is using the addresses for `capacity`. False if there are none to be had.
  bool relocate(int device, size_t capacity);
  // Prepares to give the host address of a leased range to other libraries: see HostBlock::lend. If the mirror is
  // paged, this backs the range, and adds to `lent` what has to live until the lease ends. It may add blockers although
  // it is Done, and then the address must not be given out yet. It takes the lock itself.
  Status lendOnHost(Caller& caller, Range range, std::vector<std::shared_ptr<void>>& lent);
  std::span<const Mirror> mirrors() const { return mirrors_; }
  // How long the vector can be with the addresses that its paged mirrors have, whatever its capacity.
  size_t addressableBytes() const;

  // Makes the allocation the one mirror of a new vector, valid wherever it is backed.
  void adopt(std::shared_ptr<Allocation> allocation);
  // The same for part of another process's memory.
  void adoptBorrowed(std::shared_ptr<Allocation> allocation, size_t offset);
  // Makes a new vector share the memory of a range of `whole`, and take over what is known about it.
  void takePartOf(Vector& whole, Range range);
  void setLength(size_t length);
  // Swaps mirrors, extents and sizes. Each vector keeps its slot, its transfer counts, `keptOn` and its creator.
  void swapStorage(Vector& other);

  // Forgets the uses that have ended; a write that failed leaves its mirror stale. The driver is asked only about
  // those for which `matters` is true, and not about the one that it was last asked about, which is `polled`.
  template <class Matters>
  void settle(Extent& extent, const Event*& polled, Matters&& matters) {
    std::erase_if(extent.uses, [&](const Use& use) {
      const bool asks = matters(use) && std::exchange(polled, use.event.get()) != use.event.get();
      const Event::State state = asks ? use.event->poll() : use.event->known();
      if (state == Event::State::Failed) noteFailure(extent, use);
      return state != Event::State::Pending;
    });
  }
  // Settles each extent of the range, calls visit(part, extent), and then publishes.
  void forEachSettled(Range range, auto&& matters, auto&& visit) {
    const Event* polled = nullptr;
    extents.forEach(range, [&](Range part, Extent& extent) {
      settle(extent, polled, matters);
      visit(part, extent);
    });
    publish();
  }
  // Blocks the caller on the queued work that uses the range on these devices. False if it is not blocked at all.
  bool blockOnUses(Caller& caller, Range range, DeviceMask devices);
  // Throws, once, why a job failed to refresh a mirror.
  void reportFailure();

  bool hasMirrorFrom(Memory::Origin origin) const;
  // Whether a loan has been cut off in the range, in any mirror or in one.
  bool isCutOff(Range range, std::optional<int> device = {}) const;
  // Whether a loan has been cut off, or it is published and has a mirror that cannot be lent.
  bool needsMove() const;
  // The operation is to be made again once the vector has moved to new memory.
  [[noreturn]] void failUntilMoved() const;

  // A write has broken off, so where the mirror is stale it may hold bytes that the vector never had.
  void distrustStaleBytes(int device);
  void setPoisoned(Range range, bool poisoned);
  // Tells the header what the extents now say. Every change of them ends with this.
  void publish();

  // Most vectors never need these fields, so they are allocated on first use.
  struct Extras {
    Transfers transfers;
    std::unique_ptr<Pages> guardCopy;
    std::exception_ptr failure;
    std::string label;
    // By device: the ranges of a mirror that `clearOldBytes` has cleared, and that only this vector has had since.
    std::map<int, RangeSet> cleared;
  };
  Extras& extras();
  bool isLabelled() const { return extras_ && !extras_->label.empty(); }
  // It takes the lock itself.
  std::string label();

  const size_t id;  // generation * kMaxVectors + slot
  ExtentMap extents;
  ArenaPtr arena;                          // which provides the mirror on its device
  std::atomic<int32_t> publications = 0;   // while there are any, new mirrors are exportable
  std::atomic<int8_t> keptOn = kNoDevice;  // where every write is copied to, and whose mirror is never spilled
  std::atomic<bool> exposed = false;
  int8_t home;  // where it grows while it is empty
  // These share a byte with `destroyed_`, so even reading one needs the lock.
  bool counted : 1 = true;        // or it is a buffer of the library's own, whose mirrors the statistics leave out
  bool wasCutOff : 1 = false;     // a queued copy may still be reading the memory of such a loan, after a move
  bool tracksWrites : 1 = false;  // see Header::kTracksWrites

 private:
  [[noreturn]] void failOutside(Range range) const;
  void addMirror(Mirror added);
  bool back(Caller& caller, const Mirror& paged, Ranges parts);
  void forgetLostGpus();
  void announceLength();
  void noteFailure(Extent& extent, const Use& use);

  bool destroyed_ : 1 = false;
  SmallMutex mutex_;
  uint32_t lossesSeen_ = 0;
  size_t length_;
  size_t capacity_;
  std::vector<Mirror> mirrors_;
  std::shared_ptr<std::atomic<int64_t>> charge_;
  std::unique_ptr<Extras> extras_;
};

static_assert(sizeof(Vector) <= 152, "an idle vector is to cost under 1 KiB in all, so put rare fields in Extras");

using VectorPtr = std::shared_ptr<Vector>;

// In the order of their ids, as everywhere.
std::pair<VectorLock, VectorLock> lockBoth(Vector& first, Vector& second);

[[noreturn]] void failDisposed();

}  // namespace uvec
