#include "lease/retaken_leases.h"

#include <cmath>

namespace uvec::control {
namespace {

enum PlanField : size_t { kRecordNumber, kIdleKey, kFlags, kEpoch, kEra, kSummary, kPlanFields };

struct PlannedLease {
  std::span<const double> fields;

  int32_t operator[](PlanField field) const { return static_cast<int32_t>(std::llrint(fields[field])); }
  size_t slot() const { return static_cast<uint32_t>((*this)[kIdleKey]) >> Record::kSlotShift; }
  size_t recordNumber() const { return static_cast<uint32_t>((*this)[kRecordNumber]); }
  bool isInBounds() const {
    return slot() < get().vectorLimit && recordNumber() < get().threadLimit * kRecordsPerThread;
  }
  Word& key() const { return get().records[recordNumber()].key; }
  const Header& header() const { return get().headers[slot()]; }
};

}  // namespace

RetakenLeases::RetakenLeases(std::span<double> plan) : plan_(plan) {
  while (takenEnd_ + kPlanFields <= plan.size()) {
    const PlannedLease lease{plan.subspan(takenEnd_)};
    int32_t idleKey = lease[kIdleKey];
    if (!lease.isInBounds() || !lease.key().compare_exchange_strong(idleKey, idleKey | lease[kFlags])) return;
    takenEnd_ += kPlanFields;
    const Header& header = lease.header();
    if (header.epoch != lease[kEpoch] || header.era != lease[kEra] || header.summary != lease[kSummary]) return;
  }
  hasAll_ = true;
}

RetakenLeases::~RetakenLeases() {
  for (size_t at = 1; at < takenEnd_; at += kPlanFields) {
    const PlannedLease lease{plan_.subspan(at)};
    if (!lease.isInBounds()) continue;
    lease.key() &= ~(Record::kGranted | Record::kWrite);
    if (lease.header().waitWord & 1 || lease.header().state & Header::kDisposed) plan_[0] = 1;
  }
}

}  // namespace uvec::control
