// The residency map of a vector: exact byte ranges, each with the devices where it is valid and the queued work
// that touches it. Equal neighbours merge, and finding a range takes O(log n).
#pragma once

#include <array>
#include <map>

#include "device/event.h"
#include "platform/node_pool.h"

namespace uvec {

// Queued work on one mirror.
struct Use {
  EventPtr event;
  int device;
  bool writes;
  bool refreshes = false;         // it writes what another mirror holds already
  bool replacesOldBytes = false;  // it is a job, and the mirror was stale, so a failure may leave any bytes there

  bool operator==(const Use&) const = default;
};

inline bool writesHost(const Use& use) { return use.writes && use.device == kHost; }

// How much a borrower is known to have written of a range of its overwrite loan. Everywhere else it is All.
enum class Written : uint8_t { Nothing, Some, All };

struct Extent {
  DeviceMask valid = 0;  // once `uses` have ended
  bool poisoned = false;
  bool guarded = false;  // see guard_copies.h
  Written written = Written::All;
  std::vector<Use> uses{};

  bool isDamaged() const { return poisoned || valid == 0; }
  // The mirror to copy from: one that no queued work is writing, the host first. For lost data it is the host, where
  // reading reports the loss.
  int source() const;
  // Adds a use in the place of the earlier ones that it is ordered after. Waiting for it implies waiting for those.
  void add(Use use);

  bool operator==(const Extent&) const = default;
};

class ExtentMap {
 public:
  explicit ExtentMap(size_t size = 0) : size_(size) {}

  // Calls visit(part, extent) for each extent that overlaps a range. A change applies to the whole extent.
  // If it returns a bool, false ends the walk.
  template <class Visit>
  void forEach(Ranges ranges, Visit&& visit) {
    if (byEnd_) return sweep<false>(ranges, visit);
    for (const Range range : ranges) {
      if (!range.empty() && !goesOn(visit, range, whole_)) return;
    }
  }

  // The same, but a change applies to the ranges exactly.
  template <class Change>
  void update(Ranges ranges, Change&& change) {
    if (!byEnd_ && ranges.size() == 1 && (ranges[0].empty() || ranges[0].size() == size_)) {
      return forEach(ranges, change);
    }
    if (!byEnd_) expand();
    sweep<true>(ranges, change);
  }

  void forEach(Range range, auto&& visit) { forEach(Ranges(&range, 1), visit); }
  void update(Range range, auto&& change) { update(Ranges(&range, 1), change); }

  // Makes one extent of the range, whatever it was before.
  void assign(Range range, const Extent& extent);

  // What is added is valid nowhere.
  void resize(size_t size);

  // Where the last `count` extents that reach into [0, end) begin.
  size_t beginOfLast(size_t count, size_t end) const;

  // The extents that hold [0, end), followed by nulls. All are null if there are more.
  using Few = std::array<const Extent*, 3>;
  Few few(size_t end) const;

 private:
  struct Map : private NodePool, std::pmr::map<size_t, Extent> {
    Map() : map(static_cast<NodePool*>(this)) {}
  };

  // A place in the map, which merges each extent with the one before as it moves on.
  struct Cursor {
    Cursor(Map& extents, size_t position);
    size_t begin() const { return before == map.end() ? 0 : before->first; }
    void advance() {
      if (before != map.end() && before->second == at->second) map.erase(before);
      before = at++;
    }
    // Cuts the extent in two, and stays on the first.
    void cut(size_t position) { at = map.emplace_hint(at, position, at->second); }

    Map& map;
    Map::iterator at, before;
  };

  static bool goesOn(auto& visit, Range part, Extent& extent) {
    if constexpr (std::is_void_v<decltype(visit(part, extent))>) {
      visit(part, extent);
      return true;
    } else {
      return visit(part, extent);
    }
  }

  // One walk from the first range to the last.
  template <bool exact, class Visit>
  void sweep(Ranges ranges, Visit& visit) {
    if (ranges.empty() || ranges[0].empty()) return;
    Cursor cursor(*byEnd_, ranges[0].begin);
    for (Range left : ranges) {
      while (!left.empty()) {
        while (cursor.at->first <= left.begin) cursor.advance();
        if (exact && cursor.begin() < left.begin) {
          cursor.cut(left.begin);
          cursor.advance();
        }
        if (exact && cursor.at->first > left.end) cursor.cut(left.end);
        const Range part{left.begin, std::min(cursor.at->first, left.end)};
        if (!goesOn(visit, part, cursor.at->second)) return finish(cursor);
        left.begin = part.end;
      }
    }
    finish(cursor);
  }

  void expand();
  void finish(Cursor& cursor);

  size_t size_;
  // Most vectors are one extent, and need no map.
  Extent whole_;
  std::unique_ptr<Map> byEnd_;
};

}  // namespace uvec
