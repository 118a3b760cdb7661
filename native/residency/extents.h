// The residency map of a vector: exact byte ranges, each with the devices where it is valid and the queued work
// that touches it. Equal neighbours merge, and finding a range takes O(log n).
#pragma once

#include <map>

#include "device/event.h"

namespace uvec {

// Queued work on one mirror.
struct Use {
  EventPtr event;
  int device;
  bool writes;

  bool operator==(const Use&) const = default;
};

struct Extent {
  DeviceMask valid = 0;  // once `uses` have ended
  bool poisoned = false;
  bool sealed = false;  // see seals.h
  std::vector<Use> uses{};

  // Adds work that is ordered after all that it conflicts with, and so stands in for it.
  void add(const Use& use);

  bool operator==(const Extent&) const = default;
};

class ExtentMap {
 public:
  ExtentMap() = default;
  explicit ExtentMap(size_t size);

  // Calls visit(part, extent) for each extent that overlaps `range`. A change applies to the whole extent.
  template <class Visit>
  void forEach(Range range, Visit&& visit) {
    if (range.empty()) return;
    const auto first = containing(range.begin);
    for (auto at = first; at != byEnd_.end() && range.begin < range.end; ++at) {
      const Range part{range.begin, std::min(at->first, range.end)};
      visit(part, at->second);
      range.begin = part.end;
    }
    mergeFrom(first, range.end);
  }

  // The same, but a change applies to `range` exactly.
  template <class Change>
  void update(Range range, Change&& change) {
    if (range.empty()) return;
    splitAt(range.begin);
    splitAt(range.end);
    forEach(range, change);
  }

  // The one extent that holds all of [0, end), or null.
  const Extent* sole(size_t end) const;

 private:
  using Map = std::map<size_t, Extent>;

  Map::iterator containing(size_t position) { return byEnd_.upper_bound(position); }
  void splitAt(size_t position);
  void mergeFrom(Map::iterator first, size_t end);

  Map byEnd_;
};

}  // namespace uvec
