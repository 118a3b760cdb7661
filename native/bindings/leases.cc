// Bindings for the index of lease records. A record is named by the index of its first word in the control block.
#include "bindings/bind.h"
#include "lease/record_index.h"

namespace uvec {
namespace {

size_t wordOf(const control::Record* record) {
  return (toAddress(record) - toAddress(control::get().pages->data())) / sizeof(control::Word);
}

void publishRecord(Session& session, size_t word, size_t slot, size_t key) {
  control::Record* own = control::recordsOf(session.membership.index());
  const size_t index = (word - wordOf(own)) / (sizeof *own / sizeof(control::Word));
  if (index >= control::kRecordsPerThread) fail("ARGUMENT", "that is not a record of this thread.");
  control::publishIndexed(own[index], slot, static_cast<int32_t>(key));
}

// Gives the number of records that clash with the range, and as many of them as there are results. It stops after the
// first that is granted, which it negates. With a `thread`, it looks at that thread's records only.
size_t findClashes(Session&, size_t key, size_t begin, double end, std::optional<double> thread, Numbers results) {
  using control::Record;
  size_t count = 0;
  const Range range{begin, toSize(std::min(end, 0x1p53))};
  if (range.empty()) return 0;
  control::forEachClash(key >> Record::kSlotShift, range, key & Record::kWrites, [&](const Record& record) {
    if (thread && (&record - control::recordsOf(0)) / control::kRecordsPerThread != *thread) return true;
    const bool isGranted = record.key & Record::kGranted;
    if (count < results.size()) results[count] = (isGranted ? -1.0 : 1.0) * wordOf(&record);
    ++count;
    return !isGranted;
  });
  return count;
}

}  // namespace

void exportLeases(Exports& exports) {
  exports.add<publishRecord>("leases", "publishRecord");
  exports.add<findClashes>("leases", "findClashes");
}

}  // namespace uvec
