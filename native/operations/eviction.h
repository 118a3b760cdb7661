// Freeing a mirror or pieces of it, and finding those that a spiller may free. src/residency/eviction.ts is its other
// half.
#pragma once

#include "residency/vector.h"

namespace uvec {

// Frees a mirror, or with a `range` the pieces that lie wholly in it. Stale if they hold the only valid copy of
// something. Pieces are freed only once the work on them has ended, and a whole mirror at once.
Status evict(Caller& caller, Vector& vector, int device, std::optional<Range> range);

struct SpillCandidate {
  enum : size_t { kFreesNothing, kBeingMade };

  size_t vectorId;        // or one of the above
  size_t pieceBytes = 0;  // 0 for a whole mirror
  Range pieces{};
};

// Returns up to `count` candidates, the least recently used first.
std::vector<SpillCandidate> findSpillCandidates(int device, size_t count);

}  // namespace uvec
