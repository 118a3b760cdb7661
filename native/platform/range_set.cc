#include "platform/range_set.h"

namespace uvec {

void RangeSet::add(Range range) {
  if (range.empty()) return;
  auto at = beginByEnd_.lower_bound(range.begin);
  for (; at != beginByEnd_.end() && at->second <= range.end; at = beginByEnd_.erase(at)) {
    range = {std::min(range.begin, at->second), std::max(range.end, at->first)};
    size_ -= at->first - at->second;
  }
  beginByEnd_.emplace_hint(at, range.end, range.begin);
  size_ += range.size();
}

void RangeSet::remove(Range range) {
  for (const Range part : partsOf(range)) {
    const auto at = beginByEnd_.lower_bound(part.end);
    if (at->second < part.begin) beginByEnd_.emplace_hint(at, part.begin, at->second);
    at->second = part.end;
    if (at->first == part.end) beginByEnd_.erase(at);
    size_ -= part.size();
  }
}

bool RangeSet::contains(Range range) const {
  const auto at = beginByEnd_.lower_bound(range.end);
  return range.empty() || (at != beginByEnd_.end() && at->second <= range.begin);
}

bool RangeSet::overlaps(Range range) const {
  const auto at = beginByEnd_.upper_bound(range.begin);
  return !range.empty() && at != beginByEnd_.end() && at->second < range.end;
}

std::vector<Range> RangeSet::partsOf(Range range) const {
  std::vector<Range> parts;
  if (range.begin >= range.end) return parts;
  for (auto at = beginByEnd_.upper_bound(range.begin); at != beginByEnd_.end() && at->second < range.end; ++at) {
    parts.push_back(range.within({at->second, at->first}));
  }
  return parts;
}

std::vector<Range> RangeSet::gapsIn(Range range) const {
  std::vector<Range> gaps;
  for (const Range part : partsOf(range)) {
    if (part.begin > range.begin) gaps.push_back({range.begin, part.begin});
    range.begin = part.end;
  }
  if (range.begin < range.end) gaps.push_back(range);
  return gaps;
}

Range RangeSet::runAt(size_t number) const {
  const auto at = beginByEnd_.upper_bound(number);
  return {at->second, at->first};
}

size_t totalSize(Ranges ranges) {
  size_t sum = 0;
  for (const Range range : ranges) sum += range.size();
  return sum;
}

}  // namespace uvec
