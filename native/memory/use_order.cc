#include "memory/use_order.h"

#include "platform/range_set.h"

namespace uvec {

UseOrder::Place UseOrder::addMirror(Entry entry) {
  Lock lock(mutex_);
  countedMirrors_ += entry.counted;
  std::list<Entry>& list = entry.isPaged ? pagedMirrors_ : order_;
  return list.insert(list.end(), entry);
}

void UseOrder::removeMirror(Place mirror) {
  Lock lock(mutex_);
  countedMirrors_ -= mirror->counted;
  if (mirror->isPaged) removeRuns(mirror, kEverything);
  (mirror->isPaged ? pagedMirrors_ : order_).erase(mirror);
}

void UseOrder::reassign(Place mirror, size_t vectorId) {
  Lock lock(mutex_);
  mirror->vectorId = vectorId;
}

void UseOrder::touch(Place mirror) {
  Lock lock(mutex_);
  order_.splice(order_.end(), order_, mirror);
}

void UseOrder::touch(Place mirror, Range pieces) {
  Lock lock(mutex_);
  const auto same = runsByEnd_.find({&*mirror, pieces.end});
  if (same != runsByEnd_.end() && same->second.range == pieces)
    return order_.splice(order_.end(), order_, same->second.place);
  removeRuns(mirror, pieces);
  addRun(mirror, pieces, order_.end());
}

void UseOrder::forget(Place mirror, Range pieces) {
  Lock lock(mutex_);
  removeRuns(mirror, pieces);
}

void UseOrder::addRun(Place mirror, Range range, Place before) {
  const Place place = order_.insert(before, {0, false, true});
  runsByPlace_[&*place] = &(runsByEnd_[{&*mirror, range.end}] = {mirror, range, place});
}

// What a run has outside the range keeps its place.
void UseOrder::removeRuns(Place mirror, Range range) {
  for (;;) {
    const auto at = runsByEnd_.upper_bound({&*mirror, range.begin});
    if (at == runsByEnd_.end() || at->first.first != &*mirror || !at->second.range.overlaps(range)) return;
    const Run run = at->second;
    runsByEnd_.erase(at);
    runsByPlace_.erase(&*run.place);
    if (run.range.begin < range.begin) addRun(mirror, {run.range.begin, range.begin}, run.place);
    if (run.range.end > range.end) addRun(mirror, {range.end, run.range.end}, run.place);
    order_.erase(run.place);
  }
}

std::vector<UseOrder::Candidate> UseOrder::oldest(size_t count) {
  Lock lock(mutex_);
  std::vector<Candidate> found;
  for (auto at = order_.begin(); at != order_.end() && found.size() < count; ++at) {
    const Run* run = at->isPaged ? runsByPlace_.at(&*at) : nullptr;
    found.push_back(run ? Candidate{run->mirror->vectorId, run->range} : Candidate{at->vectorId, {}});
  }
  return found;
}

size_t UseOrder::countedMirrors() {
  Lock lock(mutex_);
  return countedMirrors_;
}

}  // namespace uvec
