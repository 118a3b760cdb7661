#include "residency/work.h"

#include <algorithm>

#include "platform/error.h"

namespace uvec {
namespace {

void checkReadable(const Extent& extent, Range part, bool carriesPoison) {
  if (extent.poisoned && !carriesPoison) {
    fail("POISONED", "bytes ", part.begin, " to ", part.end,
         " of the vector were left half written, or are the result of a graph that has not run. Overwrite them, or "
         "accept them as they are with clearPoison().");
  }
  if (extent.valid == 0) {
    fail("DEVICE_LOST", "bytes ", part.begin, " to ", part.end,
         " of the vector were valid only on a GPU that has been lost, or never arrived there. Overwrite them.");
  }
}

}  // namespace

Work::Work(Caller& caller, std::vector<Operand> list)
    : operands(std::move(list)), caller_(caller), manyLocks_(operands.size() > fewLocks_.size() ? operands.size() : 0) {
  locks_ = manyLocks_.empty() ? std::span(fewLocks_).first(operands.size()) : std::span(manyLocks_);
  for (size_t index = 0; index < operands.size(); ++index) locks_[index].vector = operands[index].vector.get();
  const auto idOf = [](const Held& held) { return held.vector->id; };
  if (!std::ranges::is_sorted(locks_, {}, idOf)) std::ranges::sort(locks_, {}, idOf);
  lock();
}

void Work::lock() {
  const Vector* last = nullptr;
  for (auto& [vector, lock] : locks_) {
    if (std::exchange(last, vector) != vector) lock = vector->lock();
  }
  for (const Operand& operand : operands) operand.vector->checkRange(operand.range);
}

void Work::conflictWith(const EventPtr& event, const Gpu* gpu) {
  // Only this thread can tell whether another device's work succeeded.
  addEvent(gpu && event->gpu() == gpu && !event->mayBeStopped ? conflicts_ : caller_.blockers, event);
}

Status Work::inspect(Operand& operand, Gpu* gpu, const Stream* ownStream) {
  Vector& vector = *operand.vector;
  if (operand.mode != Mode::Read && !operand.range.empty() && vector.isCutOff(operand.range, operand.device))
    vector.failUntilMoved();
  const bool needsContents = operand.mode == Mode::Read || operand.mode == Mode::Write;
  const auto conflicts = [&](const Use& use) {
    const bool inOrder = ownStream && use.event->stream() == ownStream && !use.event->mayBeStopped;
    return use.device == operand.device && (use.writes || operand.mode != Mode::Read) && !inOrder;
  };
  // A refresh copies poisoned ranges too, because an eviction must not drop them.
  const bool carriesPoison = operand.acceptsPoison || operands[0].mode == Mode::Refresh;
  bool stale = false;
  const Event* polled = nullptr;
  vector.extents.forEach(operand.parts(), [&](Range part, Extent& extent) {
    vector.settle(extent, polled, [&](const Use& use) { return !gpu || conflicts(use); });
    const bool isValid = extent.valid & maskOf(operand.device);
    if (needsContents || (operand.mode == Mode::Patch && !extent.isDamaged())) {
      checkReadable(extent, part, carriesPoison);
      stale |= !isValid;
    } else {
      hasOldBytes |= !isValid || part.end > vector.length() || operand.mode == Mode::Patch;
    }
    for (const Use& use : extent.uses) {
      if (conflicts(use)) conflictWith(use.event, gpu);
    }
    return !stale;
  });
  vector.publish();
  if (stale) vector.reportFailure();
  return stale ? Status::Stale : Status::Done;
}

Status Work::prepare(Gpu* gpu, const Stream* ownStream) {
  conflicts_.clear();
  hasOldBytes = false;
  bool stale = false;
  for (Operand& operand : operands) stale |= inspect(operand, gpu, ownStream) == Status::Stale;
  if (stale) return Status::Stale;

  for (Operand& operand : operands) {
    if (operand.range.empty()) continue;
    const bool isNew = !operand.vector->mirror(operand.device);
    const Mirror* mirror = operand.vector->ensureMirror(caller_, operand.device, operand.parts());
    if (!mirror) return Status::Busy;
    if (isNew) inspect(operand, gpu, ownStream);  // memory from an arena brings its last holder's work along
    operand.mirror = *mirror;
    // The source of a refresh does not count as recently used, or a mirror that is being spilled would lose its place.
    if (operands[0].mode != Mode::Refresh || operand.mode == Mode::Refresh)
      operand.vector->noteUse(*mirror, operand.parts());
    if (const EventPtr birth = mirror->allocation->birth()) conflictWith(birth, gpu);
  }
  if (!caller_.blockers.empty()) return Status::Busy;
  if (gpu) gpu->bind();
  return Status::Done;
}

Stream* Work::prepareOnStream(int device, Status& status, Backlog backlog, uint64_t operandsHash) {
  status = Status::Busy;
  Gpu* gpu = caller_.find(device);
  if (!gpu) return nullptr;
  Stream& stream = caller_.stream(*gpu, operandsHash);
  if (backlog == Backlog::Await) caller_.blockOn(stream.backlog());
  status = prepare(gpu, &stream);
  if (status != Status::Done) return nullptr;
  order(stream);
  noteStart(&stream);
  isKernel = true;
  return &stream;
}

Stream* Work::ownStreamIfClear(Gpu& gpu) {
  Stream* own = caller_.privateStream(gpu);
  if (!own) return nullptr;
  return (conflicts_.empty() ? own->idle() : conflicts_.size() == 1 && conflicts_[0] == own->last()) ? own : nullptr;
}

Stream& Work::copyStream(Gpu& gpu, Direction direction, Lock& lock) {
  return conflicts_.empty() ? gpu.streams().copies(direction) : dedicatedStream(gpu, lock);
}

Stream& Work::dedicatedStream(Gpu& gpu, Lock& lock) {
  Stream& stream = gpu.streams().dedicated(lock);
  order(stream);
  return stream;
}

void Work::order(Stream& stream) {
  for (const EventPtr& event : conflicts_) stream.wait(*event);
}

void Work::noteStart(Stream* stream) {
  if (!caller_.collectsActivities) return;
  startMark_ = stream ? stream->record() : nullptr;
  startedAt_ = Clock::now();
}

void Work::noteCopy(const Operand& shown, int from, int to, const EventPtr& event) {
  if (!caller_.collectsActivities) return;
  const auto kind = operands[0].mode == Mode::Refresh ? Activity::Kind::LazyCopy : Activity::Kind::Copy;
  caller_.activities.push_back({kind, shown.vector->id, shown.range, shown.bytes(), shown.parts().size(), from, to,
                                startedAt_, Clock::now(), startMark_, event});
}

void Work::noteKernel(int device, const EventPtr& event) {
  if (!caller_.collectsActivities) return;
  caller_.activities.push_back(
      {.to = device, .queuedAt = startedAt_, .notedAt = Clock::now(), .begun = startMark_, .ended = event});
}

void Work::commit(const EventPtr& last) {
  if (isKernel && last && last->gpu()) noteKernel(last->gpu()->device, last);
  for (const Operand& operand : operands) {
    const EventPtr& event = operand.endsEarlyAt ? operand.endsEarlyAt : last;
    if (operand.mode == Mode::Read && !event) continue;
    operand.vector->extents.update(operand.parts(), [&](Range, Extent& extent) {
      const bool replacesOldBytes = event && !event->gpu() && !(extent.valid & maskOf(operand.device));
      if (operand.mode == Mode::Refresh) {
        extent.valid |= maskOf(operand.device);
      } else if (operand.mode != Mode::Read) {
        extent.valid = maskOf(operand.device);
        extent.poisoned = false;
        const bool writesAll = operand.mode == Mode::Overwrite || (operand.mode == Mode::Write && runsUsersCode);
        extent.written = std::max(extent.written, writesAll ? Written::All : Written::Some);
      }
      extent.guarded &= operand.device != kHost || operand.mode == Mode::Read;
      if (event)
        extent.add(
            {event, operand.device, operand.mode != Mode::Read, operand.mode == Mode::Refresh, replacesOldBytes});
    });
    operand.vector->publish();
  }
}

void Work::lockAfterQueuing(const EventPtr& event) {
  try {
    lock();
    for (const Operand& operand : operands) {
      const Mirror* mirror = operand.vector->mirror(operand.device);
      if (operand.range.empty() || (mirror && mirror->allocation == operand.mirror.allocation)) continue;
      event->gpu()->check(cu::kSuccess, "a launch");
      fail("ARGUMENT", "a vector was changed under its lease.");
    }
  } catch (const Error&) {
    for (const Operand& operand : operands) {
      if (operand.mirror.allocation) operand.mirror.allocation->outlast(event);
    }
    throw;
  }
}

void Work::spoil() {
  for (const Operand& operand : operands) spoil(operand);
}

void Work::spoil(const Operand& operand) {
  // A mirror that has gone with its GPU leaves its range lost, or as it is elsewhere.
  if (operand.mode == Mode::Read || !operand.vector->mirror(operand.device)) return;
  operand.vector->extents.update(operand.parts(), [&](Range, Extent& extent) {
    if (const DeviceMask elsewhere = extent.valid & ~maskOf(operand.device)) {
      extent.valid = elsewhere;
    } else {
      extent.poisoned = true;
    }
  });
  operand.vector->distrustStaleBytes(operand.device);
  operand.vector->publish();
}

void Work::addUses(const EventPtr& event) {
  for (const Operand& operand : operands) {
    const Use use{event, operand.device, operand.mode != Mode::Read};
    operand.vector->extents.update(operand.parts(), [&](Range, Extent& extent) { extent.add(use); });
    operand.vector->publish();
  }
}

}  // namespace uvec
