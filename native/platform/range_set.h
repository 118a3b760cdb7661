// A set of numbers, kept as ranges. Neighbours join, and finding one takes O(log n).
#pragma once

#include <map>
#include <vector>

#include "platform/basics.h"

namespace uvec {

constexpr Range kEverything{0, SIZE_MAX};

class RangeSet {
 public:
  void add(Range range);
  void remove(Range range);

  bool contains(Range range) const;
  bool overlaps(Range range) const;
  // The parts of `range` that are in the set, and those that are not, in ascending order.
  std::vector<Range> partsOf(Range range) const;
  std::vector<Range> gapsIn(Range range) const;

  // The range of the set that holds this number, which must be in it.
  Range runAt(size_t number) const;

  // How many numbers it holds.
  size_t size() const { return size_; }

 private:
  std::map<size_t, size_t> beginByEnd_;
  size_t size_ = 0;
};

size_t totalSize(Ranges ranges);

}  // namespace uvec
