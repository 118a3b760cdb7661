#include "residency/vector.h"

#include <algorithm>
#include <utility>

#include "platform/error.h"
#include "platform/process.h"

namespace uvec {
namespace {

// Makes a mirror of new memory that no other vector shares.
Mirror soleMirror(std::shared_ptr<Allocation> allocation) {
  const Memory& memory = allocation->memory();
  return {.allocation = std::move(allocation), .isPaged = memory.isPaged, .isClean = memory.zeroed};
}

}  // namespace

void failDisposed() { fail("DISPOSED", "the vector has been disposed by its owner."); }

std::pair<VectorLock, VectorLock> lockBoth(Vector& first, Vector& second) {
  VectorLock earlier = (first.id < second.id ? first : second).lock();
  return {std::move(earlier), (first.id < second.id ? second : first).lock()};
}

Vector::Vector(size_t vectorId, const Caller& creator, size_t length, size_t capacity, int madeOn)
    : id(vectorId), extents(capacity), home(madeOn), length_(length), capacity_(capacity), charge_(creator.charge) {
  ++header().hostVersion;
  announceLength();
}

void Vector::adopt(std::shared_ptr<Allocation> allocation) {
  const Range backed{0, allocation->paged() ? allocation->countedBytes() : capacity_};
  extents.update(backed, [&](Range, Extent& extent) { extent.valid = maskOf(allocation->device); });
  addMirror(soleMirror(std::move(allocation)));
  publish();
}

void Vector::takePartOf(Vector& whole, Range range) {
  whole.checkRange(range);
  arena = whole.arena;
  wasCutOff = whole.wasCutOff;
  keptOn = whole.keptOn.load();
  for (const Mirror& shared : whole.mirrors_) {
    // A part that has no pieces there would only keep those of the others from being freed.
    const PagedMemory* paged = shared.allocation->paged();
    if (paged && !shared.allocation->isPartlyBacked(range.shifted(shared.offset))) continue;
    addMirror({shared.allocation, shared.offset + range.begin});
  }
  whole.extents.forEach(range, [&](Range part, Extent& original) {
    extents.update({part.begin - range.begin, part.end - range.begin}, [&](Range, Extent& extent) {
      extent = original;
      extent.guarded = false;
    });
  });
  publish();
}

void Vector::setLength(size_t length) {
  checkRange({0, length});
  length_ = length;
  announceLength();
}

void Vector::announceLength() {
  publish();
  header().byteLength = static_cast<double>(length_);
  header().bumpEpoch();
}

void Vector::swapStorage(Vector& other) {
  const int64_t gained = other.capacity_ * other.mirrors_.size() - capacity_ * mirrors_.size();
  *charge_ += gained;
  *other.charge_ -= gained;
  std::swap(extents, other.extents);
  if (checking()) std::swap(extras().guardCopy, other.extras().guardCopy);
  std::swap(arena, other.arena);
  std::swap(home, other.home);
  std::swap(length_, other.length_);
  std::swap(capacity_, other.capacity_);
  std::swap(mirrors_, other.mirrors_);
  wasCutOff = other.wasCutOff = wasCutOff || other.wasCutOff;
  for (Vector* vector : {this, &other}) {
    for (Mirror& moved : vector->mirrors_) {
      Usage::of(moved.device()).order.reassign(moved.place, vector->id);
      moved.isClean = false;  // where it is stale, it holds earlier values of the other vector
    }
    if (vector->extras_) vector->extras_->cleared.clear();
    vector->lossesSeen_ = 0;
    ++vector->header().hostVersion;
    vector->announceLength();
  }
}

VectorLock Vector::lock() {
  VectorLock held(mutex_);
  if (destroyed_) failDisposed();
  if (const uint32_t losses = control::globals().lossCount; std::exchange(lossesSeen_, losses) != losses) {
    forgetLostGpus();
  }
  return held;
}

VectorLock Vector::lock(Range checked) {
  VectorLock held = lock();
  checkRange(checked);
  return held;
}

// Drops the mirrors of lost GPUs, and makes stale what those had not finished copying to other devices.
void Vector::forgetLostGpus() {
  const auto isLost = [](const Gpu* gpu) { return gpu && gpu->lost(); };
  for (size_t index = mirrors_.size(); index-- > 0;) {
    if (isLost(mirrors_[index].allocation->memory().gpu)) dropMirror(mirrors_[index].device());
  }
  forEachSettled({0, capacity_}, [&](const Use& use) { return isLost(use.event->gpu()); }, [](Range, Extent&) {});
}

void Vector::destroy() {
  VectorLock held(mutex_);
  while (!mirrors_.empty()) dropMirror(mirrors_.back().device());
  extents = ExtentMap();
  arena = nullptr;
  destroyed_ = true;
}

Vector::Extras& Vector::extras() {
  if (!extras_) extras_ = std::make_unique<Extras>();
  return *extras_;
}

std::string Vector::label() {
  const VectorLock held(mutex_);
  return extras_ ? extras_->label : "";
}

void Vector::failOutside(Range range) const {
  fail("RANGE", "bytes ", range.begin, " to ", range.end, " are outside a vector of ", capacity_, " bytes.");
}

const Mirror* Vector::ensureMirror(Caller& caller, int device, Ranges parts) {
  const Mirror* found = mirror(device);
  if (!found) {
    const bool inArena = arena && arena->device == device && arena->usable();
    MemoryResource* whole = inArena            ? arena.get()
                            : publications > 0 ? &exportableResource(device)
                            : !counted         ? &poolOf(device)
                                               : nullptr;
    auto allocation = whole ? Allocation::create(caller, *whole, capacity_, counted)
                            : Allocation::forMirror(caller, device, capacity_, parts.front());
    if (!allocation) return nullptr;
    addMirror(soleMirror(std::move(allocation)));
    found = &mirrors_.back();
  }
  return !found->allocation->paged() || back(caller, *found, parts) ? found : nullptr;
}

void Vector::addMirror(Mirror added) {
  UseOrder& order = Usage::of(added.device()).order;
  added.place = order.addMirror({id, counted, added.isPaged});
  if (added.isPaged) {
    for (const Range pieces : added.allocation->paged()->backed.partsOf(kEverything)) order.touch(added.place, pieces);
  }
  added.allocation->addHolder();
  *charge_ += capacity_;
  // Inherited work counts as reads: every write waits for it, and until the first write there is nothing to read.
  for (const EventPtr& event : added.allocation->memory().takeInherited()) {
    extents.forEach({0, capacity_},
                    [&](Range, Extent& extent) { extent.uses.push_back({event, added.device(), false}); });
  }
  mirrors_.push_back(std::move(added));
  lossesSeen_ = 0;  // its GPU may have been lost since the allocation
}

void Vector::dropMirror(int device) {
  const auto found = std::ranges::find(mirrors_, device, &Mirror::device);
  if (found == mirrors_.end()) return;
  extents.forEach({0, capacity_}, [&](Range, Extent& extent) {
    extent.valid &= ~maskOf(device);
    extent.guarded &= device != kHost;
    std::erase_if(extent.uses, [&](const Use& use) {
      if (use.device == device) found->allocation->outlast(use.event);
      return use.device == device;
    });
  });
  found->allocation->removeHolder();
  Usage::of(device).order.removeMirror(found->place);
  mirrors_.erase(found);
  if (extras_) extras_->cleared.erase(device);
  *charge_ -= capacity_;
  if (device == kHost) ++header().hostVersion;
  publish();
}

bool Vector::canSpillFrom(int device) {
  VectorLock held(mutex_);
  const Mirror* found = mirror(device);
  const bool isTiedToLoans = (publications > 0 && found && found->exportable()) || isCutOff(kEverything);
  return found && found->allocation->countedBytes() > 0 && device != keptOn && !isTiedToLoans;
}

size_t Vector::unsharedBytesOn(int device) {
  VectorLock held(mutex_);
  const Mirror* found = mirror(device);
  const size_t bytes = found ? found->allocation->countedBytes() : 0;
  return bytes == capacity_ || (found && found->isPaged) ? bytes : 0;
}

void Vector::noteFailure(Extent& extent, const Use& use) {
  if (!use.writes || !(extent.valid & maskOf(use.device))) return;
  // What a job was copying from a lost GPU is lost, as it is when that GPU made the copy itself.
  const auto error = hasCode(use.event->error(), "DEVICE_LOST") ? nullptr : use.event->error();
  // So is what a refresh was bringing, if no other mirror is left. That mirror has the older contents.
  if (error && extent.valid == maskOf(use.device) && (!use.refreshes || hasCode(error, "POISONED"))) {
    extent.poisoned = true;                      // a job failed part way, on a device that is still there
    if (use.replacesOldBytes) extent.valid = 0;  // so that `clearPoison` cannot show another vector's bytes
    return;
  }
  extent.valid &= ~maskOf(use.device);
  distrustStaleBytes(use.device);
  if (error) extras().failure = error;
}

bool Vector::blockOnUses(Caller& caller, Range range, DeviceMask devices) {
  const auto matters = [&](const Use& use) { return (devices & maskOf(use.device)) != 0; };
  forEachSettled(range, matters, [&](Range, Extent& extent) {
    for (const Use& use : extent.uses) {
      if (matters(use)) addEvent(caller.blockers, use.event);
    }
  });
  return !caller.blockers.empty();
}

void Vector::reportFailure() {
  if (extras_ && extras_->failure) std::rethrow_exception(std::exchange(extras_->failure, nullptr));
}

void Vector::distrustStaleBytes(int device) {
  for (Mirror& each : mirrors_) each.isClean &= each.device() != device;
  if (extras_) extras_->cleared.erase(device);
}

void Vector::setPoisoned(Range range, bool poisoned) {
  extents.update(range, [&](Range, Extent& extent) { extent.poisoned = poisoned; });
  publish();
}

void Vector::publish() {
  using control::Header;
  int32_t summary = 0;
  // Queued work on a view cuts a vector into three extents, which differ in nothing else.
  const ExtentMap::Few few = extents.few(length_);
  const Extent* extent = few[0];
  bool isUniform = extent && !checking(), hostUsed = false, hostWritten = false;
  for (size_t at = 0; at < few.size() && few[at]; ++at) {
    isUniform &= !few[at]->poisoned && few[at]->valid == extent->valid && few[at]->written == extent->written;
    for (const Use& use : few[at]->uses) {
      hostUsed |= use.device == kHost;
      hostWritten |= writesHost(use);
    }
  }
  if (isUniform) {
    const Mirror* host = mirror(kHost);
    summary = Header::kUniform | extent->valid | (host && !host->allocation->paged() ? Header::kHostMirrored : 0);
    if (extent->valid & maskOf(kHost) && !hostWritten) summary |= Header::kHostReadable;
    if (extent->valid == maskOf(kHost) && !hostUsed && !isCutOff(kEverything, kHost)) summary |= Header::kHostWritable;
    if (extent->written != Written::All) summary &= ~Header::kHostWritable;  // a fast write would not record that
  }
  for (const Mirror& each : mirrors_) {
    if (each.address() % 16 != 0) summary |= Header::kUnaligned;
    if (!each.allocation->paged() && each.allocation->memory().origin == Memory::Origin::Wrapped)
      summary |= Header::kWrapped;
  }
  if (tracksWrites) summary |= Header::kTracksWrites;
  if (keptOn != kNoDevice) summary |= Header::kHasKeepOnCopy;
  if (keptOn > kHost) summary &= ~Header::kHostWritable;  // a fast write would not queue the copy
  // Readers on other cores keep this cache line for as long as nothing is stored in it.
  if (header().summary != summary) header().summary = summary;
}

}  // namespace uvec
