// Bringing a mirror up to date. The caller holds the mirror's copy lock from planning until the copies are queued.
#pragma once

#include <map>
#include <optional>

#include "residency/work.h"

namespace uvec {

class RefreshPlan {
 public:
  // Finds what is stale on `target` and not on its way. With `onlyFrom`, the part of it that only that device holds.
  void make(VectorPtr vector, Range range, int target, std::optional<int> onlyFrom);
  Status queue(Caller& caller, const VectorPtr& vector, bool forCaller) const;

 private:
  int target_ = kHost;
  std::map<int, std::vector<Range>> bySource_;
};

}  // namespace uvec
