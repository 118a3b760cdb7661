#include "operations/eviction.h"

#include "platform/error.h"
#include "residency/registry.h"

namespace uvec {
namespace {

// A fault that nobody has noticed yet must not make a good mirror look spare.
void probeOtherGpus(Vector& vector, int device) {
  std::vector<Gpu*> others;
  VectorLock lock = vector.lock();
  for (const Mirror& mirror : vector.mirrors()) {
    Gpu* gpu = mirror.allocation->memory().gpu;
    if (gpu && gpu->device != device) others.push_back(gpu);
  }
  lock.unlock();
  for (Gpu* gpu : others) gpu->probe();
}

Range piecesWithin(Range range, size_t pieceBytes) {
  const size_t begin = roundUp(range.begin, pieceBytes);
  return {begin, std::max(begin, roundDown(range.end, pieceBytes))};
}

// The host spills nothing to other devices, so there only the pieces count that are valid elsewhere.
void addRun(std::vector<SpillCandidate>& found, Vector& vector, int device, Range run) {
  const VectorLock lock = vector.lock();
  const Mirror* mirror = vector.mirror(device);
  if (!mirror || !mirror->isPaged) return;
  const size_t piece = mirror->allocation->paged()->pieceBytes;
  const Range pieces{roundDown(run.begin, piece), roundUp(run.end, piece)};
  RangeSet needed;
  if (device == kHost) {
    vector.extents.forEach(pieces.upTo(vector.length()), [&](Range part, Extent& extent) {
      if (extent.valid == maskOf(kHost)) needed.add(part);
    });
  }
  for (const Range gap : needed.gapsIn(pieces)) {
    if (const Range inner = piecesWithin(gap, piece); !inner.empty()) found.push_back({vector.id, piece, inner});
  }
}

}  // namespace

Status evict(Caller& caller, Vector& vector, int device, std::optional<Range> range) {
  probeOtherGpus(vector, device);
  const VectorLock lock = vector.lock();
  if (const Mirror* mirror = vector.mirror(device); mirror && mirror->origin() == Memory::Origin::Borrowed)
    fail("ARGUMENT", "a loan stays on the device that it was borrowed on. Release it instead.");
  if (range) {
    const Mirror* mirror = vector.mirror(device);
    if (!mirror || !mirror->isPaged) return Status::Done;
    range = piecesWithin(*range, mirror->allocation->paged()->pieceBytes);
  }
  bool needed = false;
  const auto usesPieces = [&](const Use& use) { return range && use.device == device; };
  const auto matters = [&](const Use& use) { return use.writes || usesPieces(use); };
  vector.forEachSettled(range.value_or(kEverything).upTo(vector.capacity()), matters, [&](Range part, Extent& extent) {
    const bool isHeld = part.begin < vector.length() && extent.valid & maskOf(device);
    needed |= isHeld && extent.valid == maskOf(device);
    for (const Use& use : extent.uses) {
      const bool mayYetFail = isHeld && use.writes && use.device != device;
      if (mayYetFail || usesPieces(use)) addEvent(caller.blockers, use.event);
    }
  });
  if (needed) {
    vector.reportFailure();
    return Status::Stale;
  }
  if (!caller.blockers.empty()) return Status::Busy;
  range ? vector.dropPieces(device, *range) : vector.dropMirror(device);
  return Status::Done;
}

std::vector<SpillCandidate> findSpillCandidates(int device, size_t count) {
  std::vector<SpillCandidate> found;
  for (const auto& [id, run] : Usage::of(device).order.oldest(count)) {
    const VectorPtr vector = findVector(id);
    const size_t before = found.size();
    try {
      if (!vector || !vector->exposed) {
        found.push_back({SpillCandidate::kBeingMade});
      } else if (vector->canSpillFrom(device)) {
        run.empty() ? found.push_back({id}) : addRun(found, *vector, device, run);
      }
    } catch (const Error&) {
      // It has just been disposed.
    }
    if (found.size() == before) found.push_back({SpillCandidate::kFreesNothing});
  }
  found.resize(std::min(found.size(), count));
  return found;
}

}  // namespace uvec
