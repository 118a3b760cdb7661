#include "residency/membership.h"

#include <algorithm>

#include "lease/record_index.h"
#include "platform/error.h"
#include "residency/registry.h"
#include "residency/work.h"

namespace uvec {
namespace {

struct Places {
  std::mutex mutex;
  std::array<bool, control::kMaxThreads> taken{};
  uint32_t joins = 0;
};

void abandonLease(Caller& caller, const control::Record& record, Membership::AfterWrite afterWrite) {
  using control::Record;
  const uint32_t key = record.key;
  if (!(key & Record::kGranted)) return;
  const size_t generation = static_cast<uint32_t>(record.recordState) >> 1;
  const VectorPtr vector = findVector(generation * control::kMaxVectors + (key >> Record::kSlotShift));
  if (!vector) return;

  VectorLock lock = vector->lock();
  const Range range = control::rangeOf(record).upTo(vector->length());
  if (key & Record::kDirty) vector->setPoisoned(range, true);
  lock.unlock();
  if (const int device = record.stream & ((1 << Record::kStreamShift) - 1); device > kHost && device < kDeviceCount) {
    caller.selectStream(static_cast<uint32_t>(record.stream) >> Record::kStreamShift);
    fenceLease(caller, vector, range, device, key & Record::kWrites);
  }
  if (key & Record::kWrites) afterWrite(caller, vector, range);
}

}  // namespace

void fenceLease(Caller& caller, const VectorPtr& vector, Range range, int device, bool wrote) {
  Gpu* gpu = Gpu::ifStarted(device);
  if (!gpu || gpu->lost()) return;
  Work work(caller, {{vector, range, device, wrote ? Mode::Write : Mode::Read}});
  if (!vector->mirror(device)) return;
  try {
    gpu->bind();
    work.addUses(caller.stream(*gpu).record());
  } catch (const Error&) {
    // The GPU is lost, which the next access reports; or the stream has been drained instead.
  }
}

Membership::Membership(Caller& caller, int nodeThreadId, AfterWrite afterWrite)
    : caller_(caller), afterWrite_(afterWrite) {
  const Locked<Places> places;
  index_ = std::ranges::find(places->taken, false) - places->taken.begin();
  control::ControlBlock& shared = control::get();
  if (index_ >= shared.threadLimit) {
    fail("LIMIT", shared.threadLimit, " running threads have imported uvec, which is the limit. End some workers.");
  }
  places->taken[index_] = true;
  places->joins = places->joins % ((1 << 21) - 1) + 1;
  shared.threads[index_].nodeThreadId = nodeThreadId;
  shared.threads[index_].token = static_cast<int32_t>(places->joins << 10 | index_ << 1);
  if (control::globals().threadCount <= static_cast<int32_t>(index_)) control::globals().threadCount = index_ + 1;
}

Membership::~Membership() {
  const DriverScope scope;
  caller_.awaitJobsUnderLeases();
  control::Thread& thread = control::get().threads[index_];
  const size_t count = std::clamp<size_t>(thread.recordCount, control::kScannedRecords, control::kRecordsPerThread);
  const std::span records(control::recordsOf(index_), count);
  for (const control::Record& record : records) {
    try {
      abandonLease(caller_, record, afterWrite_);
    } catch (const std::exception&) {
      // The vector has ended meanwhile.
    }
  }
  // Records are cleared last: a lease that lies inside another's range must not end before that range is poisoned.
  for (control::Record& record : records) {
    if (const uint32_t key = record.key) control::publishIndexed(record, key >> control::Record::kSlotShift, 0);
  }
  thread.recordMask = thread.recordCount = 0;
  thread.blockedTicket = 0;
  thread.token = 0;
  finishDisposals();

  const Locked<Places> places;
  places->taken[index_] = false;
}

}  // namespace uvec
