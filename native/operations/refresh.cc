#include "operations/refresh.h"

#include <map>

#include "operations/sparse_copy.h"
#include "operations/staging.h"
#include "platform/error.h"

namespace uvec {
namespace {

using RangesBySource = std::map<int, std::vector<Range>>;

RangesBySource findStale(const VectorPtr& vector, Range range, int target, std::optional<int> onlyFrom) {
  RangesBySource bySource;
  const VectorLock lock = vector->lock(range);
  vector->forEachSettled(range, writesHost, [&](Range part, Extent& extent) {
    if (extent.valid == 0 || extent.valid & maskOf(target)) return;
    if (onlyFrom ? extent.valid != maskOf(*onlyFrom) : extent.poisoned) return;
    std::vector<Range>& ranges = bySource[extent.source()];
    if (!ranges.empty() && ranges.back().end == part.begin) {
      ranges.back().end = part.end;
    } else {
      ranges.push_back(part);
    }
  });
  return bySource;
}

}  // namespace

Status refreshMirror(Caller& caller, const VectorPtr& vector, Range range, int target, std::optional<int> onlyFrom,
                     CopyPurpose purpose) {
  for (const auto& [source, all] : findStale(vector, range, target, onlyFrom)) {
    for (Ranges left = all; !left.empty();) {
      const Ranges some = left.first(std::min(left.size(), SparseCopy::kMostRanges));
      const Range hull{some.front().begin, some.back().end};
      Work work(caller, {{vector, hull, target, Mode::Refresh, some}, {vector, hull, source, Mode::Read, some}});
      if (const Status status = copyBetweenDevices(caller, work, purpose); status != Status::Done) return status;
      left = left.subspan(some.size());
    }
  }
  return Status::Done;
}

void refreshKeepOnCopy(Caller& caller, const VectorPtr& vector, Range range) {
  for (int attempt = 0; attempt < kCopyAttempts; ++attempt) {
    try {
      VectorLock lock = vector->lock();
      const int device = vector->keptOn;
      if (device == kNoDevice || !vector->mirror(device)) break;  // that GPU is lost, or the vector has no capacity
      const Range written = range.upTo(vector->length());
      lock.unlock();
      if (refreshMirror(caller, vector, written, device, std::nullopt, CopyPurpose::KeepOn) == Status::Done) break;
    } catch (const std::exception&) {
      // The write has happened, so its caller must not hear of this. The next read of that mirror meets it again.
    }
    caller.blockers.clear();
  }
}

}  // namespace uvec
