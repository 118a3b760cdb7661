// Bringing a mirror up to date. The caller holds the mirror's copy lock from planning until the copies are queued.
#pragma once

#include <map>
#include <optional>

#include "operations/crossing.h"

namespace uvec {

class RefreshPlan {
 public:
  // Finds what is stale on `target` and not on its way. With `onlyFrom`, the part of it that only that device holds.
  void make(VectorPtr vector, Range range, int target, std::optional<int> onlyFrom);
  Status queue(Caller& caller, const VectorPtr& vector, CopyPurpose purpose) const;

 private:
  int target_ = kHost;
  std::map<int, std::vector<Range>> bySource_;
};

// Queues the copy of a range that has been written to the device that the vector is kept on. The caller's write lease
// stands in for the copy lock. It never waits or throws: a copy that cannot be made leaves that mirror stale.
void refreshKeptMirror(Caller& caller, const VectorPtr& vector, Range range);

}  // namespace uvec
