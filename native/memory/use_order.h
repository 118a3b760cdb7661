// The mirrors of one device, in the order of their last use. A paged mirror takes part with each run of its pieces that
// were used together.
#pragma once

#include <list>
#include <map>
#include <unordered_map>
#include <vector>

#include "platform/basics.h"

namespace uvec {

class UseOrder : Immovable {
 public:
  // It is one word, because a million may be alive.
  struct Entry {
    size_t vectorId : 62;
    size_t counted : 1;
    size_t isPaged : 1;
  };
  using Place = std::list<Entry>::iterator;

  struct Candidate {
    size_t vectorId;
    Range run;  // empty for a whole mirror
  };

  Place addMirror(Entry entry);
  void removeMirror(Place mirror);
  void reassign(Place mirror, size_t vectorId);

  // Makes a whole mirror, or pieces of a paged one, the most recently used.
  void touch(Place mirror);
  void touch(Place mirror, Range pieces);
  void forget(Place mirror, Range pieces);

  std::vector<Candidate> oldest(size_t count);
  size_t countedMirrors();

 private:
  struct Run {
    Place mirror;
    Range range;
    Place place;
  };

  void addRun(Place mirror, Range range, Place before);
  void removeRuns(Place mirror, Range range);

  std::mutex mutex_;
  std::list<Entry> order_;  // whole mirrors and runs
  std::list<Entry> pagedMirrors_;
  std::map<std::pair<const Entry*, size_t>, Run> runsByEnd_;
  std::unordered_map<const Entry*, const Run*> runsByPlace_;
  size_t countedMirrors_ = 0;
};

}  // namespace uvec
