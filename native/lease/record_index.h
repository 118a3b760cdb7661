// An index of lease records by vector and range. A thread's first few records are found by scanning its table. All
// others are in here, so that a request's cost does not grow with leases that it does not touch.
//
// It is in the addon because a thread may die between any two statements of JavaScript, which would break a tree.
#pragma once

#include <functional>

#include "lease/control_block.h"

namespace uvec::control {

// Stores the record's key, and enters the record in the index, or with a key of 0 removes it.
void publishIndexed(Record& record, size_t slot, int32_t key);

// Calls `visit` for each indexed record on the slot that shares a byte with the range, until it returns false.
// Unless `writes` is set, it visits only the records that write.
void forEachClash(size_t slot, Range range, bool writes, const std::function<bool(const Record&)>& visit);

// Whether any record, scanned or indexed, is a granted one on the vector with this slot and state.
bool hasLease(size_t slot, int32_t state);

Range rangeOf(const Record& record);

}  // namespace uvec::control
