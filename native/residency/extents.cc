#include "residency/extents.h"

namespace uvec {

void Extent::add(const Use& use) {
  std::erase_if(uses, [&](const Use& old) {
    if (old.device != use.device) return false;
    return use.writes || (!old.writes && use.event->stream() && old.event->stream() == use.event->stream());
  });
  uses.push_back(use);
}

ExtentMap::ExtentMap(size_t size) {
  if (size > 0) byEnd_.try_emplace(size);
}

const Extent* ExtentMap::sole(size_t end) const {
  return !byEnd_.empty() && byEnd_.begin()->first >= end ? &byEnd_.begin()->second : nullptr;
}

void ExtentMap::splitAt(size_t position) {
  if (position == 0) return;
  const auto at = byEnd_.lower_bound(position);
  if (at->first != position) byEnd_.emplace_hint(at, position, at->second);
}

void ExtentMap::mergeFrom(Map::iterator first, size_t end) {
  auto at = first == byEnd_.begin() ? first : std::prev(first);
  for (auto next = std::next(at); next != byEnd_.end(); at = next++) {
    const bool last = at->first >= end;
    if (at->second == next->second) byEnd_.erase(at);
    if (last) break;
  }
}

}  // namespace uvec
