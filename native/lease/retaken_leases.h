// Takes leases on cached records again for the length of one native call, as `tryLease` and `releaseFast` in
// src/lease/fast-paths.ts would. Until V8 has optimized those, they cost a fifth of a launch.
#pragma once

#include <span>

#include "lease/control_block.h"

namespace uvec::control {

// What CachedLeaseSet in fast-paths.ts knows of one lease: its record's number among all threads' records, that
// record's key between leases, the flags of the lease, and its vector's epoch, era and summary.
struct CachedLease {
  double record, idleKey, flags, epoch, era, summary;
};

class RetakenLeases : Immovable {
 public:
  // After its first number, `cached` has a CachedLease for each. It takes no lease beyond the first whose vector has
  // changed.
  explicit RetakenLeases(std::span<double> cached);
  // Sets that first number if somebody waits for one of the vectors, or has disposed it.
  ~RetakenLeases();

  bool hasAll() const { return hasAll_; }

 private:
  double& needsNotice_;
  const std::span<const CachedLease> leases_;
  size_t taken_ = 0;
  bool hasAll_ = false;
};

}  // namespace uvec::control
