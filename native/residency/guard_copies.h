// UVEC_CHECK=1. JavaScript cannot make an array read-only or take it back, so a host range that nobody may write gets
// a guard copy instead, with which it is compared at the next lease.
#pragma once

#include <optional>

#include "residency/vector.h"

namespace uvec {

// Both need the vector's lock. Copies the parts of `range` that are valid on the host and not guarded yet.
void takeGuardCopy(Vector& vector, Range range);
// The first guarded byte that has changed. Each change is reported once.
std::optional<size_t> findStrayWrite(Vector& vector, Range range);

}  // namespace uvec
