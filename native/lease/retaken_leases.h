// Takes leases on cached records again for the length of one native call, as `tryLease` and `releaseFast` in
// src/lease/fast-paths.ts would. Until V8 has optimized those, they cost a fifth of a launch.
#pragma once

#include <span>

#include "lease/control_block.h"

namespace uvec::control {

class RetakenLeases : Immovable {
 public:
  // `plan` is that of CachedLeaseSet in fast-paths.ts. It takes no lease beyond the first whose vector has changed.
  explicit RetakenLeases(std::span<double> plan);
  // Sets the plan's first number if somebody waits for one of the vectors, or has disposed it.
  ~RetakenLeases();

  bool hasAll() const { return hasAll_; }

 private:
  std::span<double> plan_;
  size_t takenEnd_ = 1;
  bool hasAll_ = false;
};

}  // namespace uvec::control
