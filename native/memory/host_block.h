// A mapping of host memory that is pinned when a GPU first needs it: whole, or for a paged mirror in the ranges that
// are copied. The ranges here are addresses.
#pragma once

#include <list>
#include <map>

#include "memory/registration.h"
#include "platform/pages.h"
#include "platform/range_set.h"

namespace uvec {

class HostBlock : Immovable, public std::enable_shared_from_this<HostBlock> {
 public:
  static std::shared_ptr<HostBlock> create(size_t bytes);

  // Pins all of a whole block. A little is pinned at once, and more by a job, which blocks the caller.
  Pinning pin(Gpu& gpu, Events& blockers);
  // The same for the pieces that hold `parts`, which are offsets from `base`. Unless `steps` is 1, they are pinned in
  // about that many registrations, in ascending order, so that a copy can follow. `pins` stays empty if an earlier
  // registration has to end first.
  Pinning pin(Gpu& gpu, uint64_t base, Ranges parts, size_t steps, Pins& pins, Events& blockers);

  // Whether the range lies in several registrations, or in one only in part.
  bool isSplit(Range range);
  // Another library may copy all of a range whose address it was given in one call. So while the result lives, the
  // range is not split. That holds once this has added nothing to `blockers`. `backed` is the memory around the range.
  std::shared_ptr<void> lend(Range range, Range backed, Events& blockers);

  bool isWhole() const { return pieceBytes_ == 0; }
  // Gives back the memory that it holds beyond what its mirror uses.
  virtual void dropSpare() noexcept {}

  // The pages of the block that holds these addresses, or null.
  static std::shared_ptr<Pages> pagesAt(uint64_t address, size_t bytes);
  static size_t reservedBytes();
  static size_t pinnedBytes();

  const std::shared_ptr<Pages> pages;

 protected:
  // A whole block has no `pieceBytes`.
  HostBlock(size_t bytes, size_t pieceBytes);
  virtual ~HostBlock();
  // The last reference unpins the block on another thread, and then drops its pages.
  static void destroy(HostBlock* block);

  // Ends the registrations that touch the range on another thread, and then calls `then` there. No new one begins in
  // the range before that.
  void unpin(Range range, std::function<void()> then);
  void setResidentBytes(size_t bytes);

 private:
  using ByEnd = std::map<uint64_t, RegistrationPtr>;

  Range toUnits(const Gpu& gpu, Range range) const;
  Range withLentRanges(const Gpu& gpu, Range range) const;
  bool isSplitLocked(Range range) const;
  RangeSet findGaps(const Gpu& gpu, uint64_t base, Ranges parts);
  void planRegistrations(Gpu& gpu, Range gap, size_t stepBytes, std::vector<RegistrationPtr>& added);
  void startPinning(const std::vector<RegistrationPtr>& added);
  void settle(Registration& registration, bool accepted);
  void unpinLocked(Range range, std::function<void()> then);
  bool blockOnUnpinning(Range range, Events& blockers);
  void countPinned(int driver, int64_t change);

  const size_t pieceBytes_;
  std::atomic<size_t> residentBytes_ = 0;
  std::array<std::atomic<bool>, Gpu::kDriverCount> isPinnedWhole_{};

  std::mutex mutex_;
  std::array<ByEnd, Gpu::kDriverCount> registrations_;
  std::array<size_t, Gpu::kDriverCount> pinnedBytes_{};
  std::list<Range> lent_;
  // This range is pinned as one, as if it were lent. Otherwise a program that leases and copies in turn would have to
  // unpin for each lease. It is the last range that was split, or all of the memory around that once it pays.
  Range joined_;
  Range lastBacked_;
  size_t splitBytes_ = 0;  // of the ranges that were split while the memory around them stayed `lastBacked_`
  std::list<std::pair<Range, EventPtr>> unpinning_;
};

}  // namespace uvec
