#include "lease/retaken_leases.h"

namespace uvec::control {
namespace {

int32_t toWord(double number) { return number > -0x1p32 && number < 0x1p32 ? static_cast<int64_t>(number) : 0; }
size_t slotOf(const CachedLease& lease) { return static_cast<uint32_t>(toWord(lease.idleKey)) >> Record::kSlotShift; }
size_t recordOf(const CachedLease& lease) { return static_cast<uint32_t>(toWord(lease.record)); }
Word& keyOf(const CachedLease& lease) { return get().records[recordOf(lease)].key; }

bool isInBounds(const CachedLease& lease) {
  return slotOf(lease) < get().vectorLimit && recordOf(lease) < get().threadLimit * kRecordsPerThread;
}

}  // namespace

RetakenLeases::RetakenLeases(std::span<double> cached)
    : needsNotice_(cached[0]),
      leases_(reinterpret_cast<const CachedLease*>(cached.data() + 1),
              cached.subspan(1).size_bytes() / sizeof(CachedLease)) {
  for (const CachedLease& lease : leases_) {
    int32_t idleKey = toWord(lease.idleKey);
    if (!isInBounds(lease) || !keyOf(lease).compare_exchange_strong(idleKey, idleKey | toWord(lease.flags))) return;
    ++taken_;
    const Header& header = get().headers[slotOf(lease)];
    if (header.epoch != toWord(lease.epoch) || header.era != toWord(lease.era)) return;
    if (header.summary != toWord(lease.summary)) return;
  }
  hasAll_ = true;
}

RetakenLeases::~RetakenLeases() {
  for (const CachedLease& lease : leases_.first(taken_)) {
    if (!isInBounds(lease)) continue;
    keyOf(lease) &= ~(Record::kGranted | Record::kWrites);
    const Header& header = get().headers[slotOf(lease)];
    if (header.waitWord & 1 || header.state & Header::kDisposed) needsNotice_ = 1;
  }
}

}  // namespace uvec::control
