#include "lease/record_index.h"

#include <bit>
#include <set>
#include <unordered_map>

namespace uvec::control {
namespace {

// Ranges are grouped by the number of bits in their size. Within a group, those that reach a byte begin less than a
// known distance before it, so an ordered set finds them.
struct Entry {
  size_t slot;
  bool writes;
  int sizeBits;
  size_t begin, end;
  uint64_t record;

  auto operator<=>(const Entry&) const = default;
};

struct Shard {
  std::mutex mutex;
  std::set<Entry> entries;
  std::unordered_map<const Record*, std::set<Entry>::iterator> byRecord;
};

Shard& shardOf(size_t slot) { return immortal<std::array<Shard, kIndexShards>>()[slot % kIndexShards]; }

}  // namespace

Range rangeOf(const Record& record) {
  const auto clamp = [](double value) { return value > 0 ? static_cast<size_t>(std::min(value, 0x1p53)) : 0; };
  const size_t begin = clamp(record.begin);
  return {begin, std::max(begin, clamp(record.end))};
}

void publishIndexed(Record& record, size_t slot, int32_t key) {
  Shard& shard = shardOf(slot);
  Lock lock(shard.mutex);
  record.key = key;
  if (const auto old = shard.byRecord.extract(&record)) shard.entries.erase(old.mapped());
  if (key != 0) {
    const Range range = rangeOf(record);
    const int sizeBits = std::bit_width(range.size());
    const Entry entry{slot, (key & Record::kWrites) != 0, sizeBits, range.begin, range.end, toAddress(&record)};
    shard.byRecord[&record] = shard.entries.insert(entry).first;
  }
  globals().indexedCounts[slot % kIndexShards] = shard.entries.size();
}

void forEachClash(size_t slot, Range range, bool writes, const std::function<bool(const Record&)>& visit) {
  Shard& shard = shardOf(slot);
  Lock lock(shard.mutex);
  const auto& entries = shard.entries;
  for (auto at = entries.lower_bound({slot, !writes, 1, 0, 0, 0}); at != entries.end() && at->slot == slot;) {
    const size_t reach = size_t{1} << at->sizeBits;
    if (at->begin + reach <= range.begin) {
      at = entries.lower_bound({slot, at->writes, at->sizeBits, range.begin - reach + 1, 0, 0});
    } else if (at->sizeBits == 0 || at->begin >= range.end) {
      at = entries.lower_bound({slot, at->writes, at->sizeBits + 1, 0, 0, 0});
    } else if (at->end <= range.begin) {
      at = entries.lower_bound({slot, at->writes, at->sizeBits, at->begin, range.begin + 1, 0});
    } else if (!visit(*toPointer<Record>((at++)->record))) {
      return;
    }
  }
}

bool hasLease(size_t slot, int32_t state) {
  const auto isLease = [&](const Record& record) {
    const uint32_t key = record.key;
    return key >> Record::kSlotShift == slot && key & Record::kGranted && record.recordState == state;
  };
  ControlBlock& shared = get();
  const uint32_t interested = shared.headers[slot].interested;
  const size_t threads = std::min<size_t>(globals().threadCount, shared.threadLimit);
  for (size_t thread = 0; thread < threads; ++thread) {
    if (!(interested >> thread % 32 & 1)) continue;
    for (uint32_t left = shared.threads[thread].recordMask; left != 0; left &= left - 1) {
      if (isLease(recordsOf(thread)[std::countr_zero(left)])) return true;
    }
  }
  if (globals().indexedCounts[slot % kIndexShards] == 0) return false;
  Shard& shard = shardOf(slot);
  Lock lock(shard.mutex);
  for (auto at = shard.entries.lower_bound({slot, false, 0, 0, 0, 0}); at != shard.entries.end() && at->slot == slot;
       ++at) {
    if (isLease(*toPointer<Record>(at->record))) return true;
  }
  return false;
}

}  // namespace uvec::control
