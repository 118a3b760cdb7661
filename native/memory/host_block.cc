#include "memory/host_block.h"

#include "memory/retirement.h"
#include "platform/executor.h"

namespace uvec {
namespace {

constexpr size_t kPinningThreads = 4;

std::atomic<size_t> blockBytes;
std::atomic<size_t> pinnedBlockBytes;

Range hullOf(Range first, Range second) {
  return {std::min(first.begin, second.begin), std::max(first.end, second.end)};
}

void forEachIn(const std::map<uint64_t, RegistrationPtr>& byEnd, Range range, auto&& visit) {
  for (auto at = byEnd.upper_bound(range.begin); at != byEnd.end() && at->second->addresses.begin < range.end; ++at) {
    visit(at->second);
  }
}

}  // namespace

std::shared_ptr<HostBlock> HostBlock::create(size_t bytes) { return {new HostBlock(bytes, 0), destroy}; }

HostBlock::HostBlock(size_t bytes, size_t pieceBytes)
    : pages(std::make_shared<Pages>(bytes, pieceBytes ? Pages::Kind::Reserved : Pages::Kind::Dense)),
      pieceBytes_(pieceBytes) {
  if (isWhole()) setResidentBytes(bytes);
  immortal<PageIndex>().add(pages);
}

void HostBlock::destroy(HostBlock* block) {
  block->setResidentBytes(0);
  const size_t pinned = std::ranges::max(block->pinnedBytes_);
  pinnedBlockBytes -= pinned;
  if (pinned == 0) {
    delete block;
  } else {
    releaseInBackground(kHost, [block] { delete block; });
  }
}

HostBlock::~HostBlock() {
  immortal<PageIndex>().remove(toAddress(pages->data()));
  for (const ByEnd& ofDriver : registrations_) {
    for (const auto& [end, registration] : ofDriver) registration->unpin();
  }
  pages->discard();
}

void HostBlock::setResidentBytes(size_t bytes) { blockBytes += bytes - residentBytes_.exchange(bytes); }

// Memory that both drivers have pinned counts once.
void HostBlock::countPinned(int driver, int64_t change) {
  const size_t before = std::ranges::max(pinnedBytes_);
  pinnedBytes_[driver] += change;
  pinnedBlockBytes += std::ranges::max(pinnedBytes_) - before;
}

// Registrations begin and end at pieces. Those of a real driver must not share one of the system's pages either.
Range HostBlock::toUnits(const Gpu& gpu, Range range) const {
  if (isWhole()) return pages->addresses();
  const size_t unit = gpu.runsOnHost ? pieceBytes_ : std::max(pieceBytes_, 64 * KiB), base = pages->addresses().begin;
  return Range{roundDown(range.begin - base, unit), roundUp(range.end - base, unit)}.shifted(base);
}

Range HostBlock::withLentRanges(const Gpu& gpu, Range range) const {
  for (Range before; std::exchange(before, range) != range;) {
    for (const Range lent : lent_) {
      if (lent.overlaps(range)) range = hullOf(range, toUnits(gpu, lent));
    }
    if (joined_.overlaps(range)) range = hullOf(range, toUnits(gpu, joined_));
  }
  return range;
}

void HostBlock::planRegistrations(Gpu& gpu, Range gap, size_t stepBytes, std::vector<RegistrationPtr>& added) {
  for (size_t at = gap.begin; at < gap.end;) {
    Range range = withLentRanges(gpu, toUnits(gpu, {at, std::min(at + stepBytes, gap.end)}));
    at = range.end;
    // Parts that lie side by side share a registration, unless they are to be pinned in steps.
    const auto joins = [&](Range last) {
      return last.overlaps(range) || (last.end == range.begin && last.size() + range.size() <= stepBytes);
    };
    for (; !added.empty() && joins(added.back()->addresses); added.pop_back())
      range = hullOf(added.back()->addresses, range);
    added.push_back(std::make_shared<Registration>(gpu, range));
  }
}

void HostBlock::settle(Registration& registration, bool accepted) {
  const int driver = registration.gpu.driverIndex;
  if (accepted) countPinned(driver, registration.addresses.size());
  if (accepted && isWhole()) isPinnedWhole_[driver] = true;
  registration.settle(accepted);
}

void HostBlock::startPinning(const std::vector<RegistrationPtr>& added) {
  EventPtr job;
  if (added.size() == 1 && added[0]->addresses.size() <= Pages::kHugePage) {
    settle(*added[0], added[0]->pin());
  } else {
    job = Event::ofJob(Pool::SetUp, [self = shared_from_this(), added] {
      const auto pinOne = [&](size_t index) {
        Registration& registration = *added[index];
        bool accepted = false;
        try {
          // Several threads fault pages in much sooner than the driver's one. More would take the event loop's core.
          self->pages->populate(registration.addresses.shifted(-self->pages->addresses().begin),
                                added.size() > 1 ? 2 : 4);
          accepted = registration.pin();
        } catch (const std::bad_alloc&) {
          // It must be settled all the same, since a copy may be waiting for it.
        }
        Lock lock(self->mutex_);
        self->settle(registration, accepted);
      };
      parallelFor(added.size(), kPinningThreads, pinOne, Pool::Staging);
    });
  }
  for (const RegistrationPtr& registration : added) {
    registration->job = job;
    registrations_[registration->gpu.driverIndex][registration->addresses.end] = registration;
  }
}

Pinning HostBlock::pin(Gpu& gpu, Events& blockers) {
  if (isPinnedWhole_[gpu.driverIndex]) return Pinning::Pinned;
  const Range all = pages->addresses();
  Pins pins;
  return pin(gpu, 0, Ranges(&all, 1), 1, pins, blockers);
}

// Returns the ranges that no registration covers. A registration that was refused long enough ago is forgotten.
RangeSet HostBlock::findGaps(const Gpu& gpu, uint64_t base, Ranges parts) {
  ByEnd& known = registrations_[gpu.driverIndex];
  RangeSet gaps;
  for (const Range part : parts) {
    Range left = toUnits(gpu, part.shifted(base));
    for (auto at = known.upper_bound(left.begin); at != known.end() && at->second->addresses.begin < left.end;) {
      if (at->second->isDueForRetry()) {
        at = known.erase(at);
        continue;
      }
      gaps.add({left.begin, std::max(left.begin, at->second->addresses.begin)});
      left.begin = std::min<size_t>(at++->first, left.end);
    }
    gaps.add(left);
  }
  return gaps;
}

Pinning HostBlock::pin(Gpu& gpu, uint64_t base, Ranges parts, size_t steps, Pins& pins, Events& blockers) {
  Lock lock(mutex_);
  const Range hull{parts.front().begin, parts.back().end};
  if (findGaps(gpu, base, Ranges(&hull, 1)).size() == 0) {
    parts = Ranges(&hull, 1);  // which spares a search for each of thousands
  } else {
    const RangeSet gaps = findGaps(gpu, base, parts);
    std::vector<RegistrationPtr> added;
    for (const Range gap : gaps.partsOf(kEverything)) planRegistrations(gpu, gap, divideUp(gaps.size(), steps), added);
    for (const RegistrationPtr& registration : added) {
      if (blockOnUnpinning(registration->addresses, blockers)) return Pinning::Busy;
    }
    if (!added.empty()) startPinning(added);
  }
  for (const Range part : parts) {
    forEachIn(registrations_[gpu.driverIndex], part.shifted(base),
              [&](const RegistrationPtr& each) { pins.add(each); });
  }
  Pinning outcome = Pinning::Pinned;
  for (const RegistrationPtr& registration : pins.list()) {
    const Pinning state = registration->state();
    if (state == Pinning::Busy) addEvent(blockers, registration->job);
    if (state != Pinning::Pinned && outcome != Pinning::Busy) outcome = state;
  }
  return outcome;
}

bool HostBlock::blockOnUnpinning(Range range, Events& blockers) {
  std::erase_if(unpinning_, [](const auto& entry) { return entry.second->ended(); });
  const auto found = std::ranges::find_if(unpinning_, [&](const auto& entry) { return entry.first.overlaps(range); });
  if (found != unpinning_.end()) addEvent(blockers, found->second);
  return found != unpinning_.end();
}

void HostBlock::unpin(Range range, std::function<void()> then) {
  Lock lock(mutex_);
  if (joined_.overlaps(range)) joined_ = {};
  unpinLocked(range, std::move(then));
}

void HostBlock::unpinLocked(Range range, std::function<void()> then) {
  std::vector<RegistrationPtr> ending;
  Range hull = range;
  for (const ByEnd& known : registrations_) {
    forEachIn(known, range, [&](const RegistrationPtr& each) {
      ending.push_back(each);
      hull = hullOf(hull, each->addresses);
    });
  }
  std::erase_if(unpinning_, [](const auto& entry) { return entry.second->ended(); });
  Events earlier;
  for (const auto& [other, job] : unpinning_) {
    if (other.overlaps(hull)) earlier.push_back(job);
  }
  const auto run = [self = shared_from_this(), ending, then = std::move(then)] {
    for (const RegistrationPtr& registration : ending) {
      registration->unpin();
      Lock lock(self->mutex_);
      if (registration->state() == Pinning::Pinned)
        self->countPinned(registration->gpu.driverIndex, -registration->addresses.size());
    }
    then();
  };
  const Pool pool = ending.empty() ? Pool::Compute : Pool::Release;
  unpinning_.emplace_back(hull, Event::ofJob(pool, run, std::move(earlier), Event::Kind::SetUp));
  for (const RegistrationPtr& registration : ending)
    registrations_[registration->gpu.driverIndex].erase(registration->addresses.end);
}

bool HostBlock::isSplit(Range range) {
  Lock lock(mutex_);
  return isSplitLocked(range);
}

bool HostBlock::isSplitLocked(Range range) const {
  return std::ranges::any_of(registrations_, [&](const ByEnd& known) {
    const auto at = known.upper_bound(range.begin);
    return at != known.end() && at->second->addresses.overlaps(range) && at->second->addresses.within(range) != range;
  });
}

std::shared_ptr<void> HostBlock::lend(Range range, Range backed, Events& blockers) {
  Lock lock(mutex_);
  if (isSplitLocked(range)) {
    splitBytes_ = std::exchange(lastBacked_, backed) == backed ? splitBytes_ + range.size() : 0;
    const Range joined = splitBytes_ >= backed.size() / 16 ? backed : range;
    unpinLocked(joined, [] {});
    joined_ = joined;
  }
  blockOnUnpinning(range, blockers);
  const auto place = lent_.insert(lent_.end(), range);
  lock.unlock();
  return {this, [self = shared_from_this(), place](void*) {
            Lock returning(self->mutex_);
            self->lent_.erase(place);
          }};
}

std::shared_ptr<Pages> HostBlock::pagesAt(uint64_t address, size_t bytes) {
  return immortal<PageIndex>().find(address, bytes);
}

size_t HostBlock::reservedBytes() { return blockBytes; }
size_t HostBlock::pinnedBytes() { return pinnedBlockBytes; }

}  // namespace uvec
