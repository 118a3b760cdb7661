// UVEC_CHECK=1. JavaScript cannot make an array read-only or take it back, so a host range that nobody may write is
// sealed instead: its bytes are copied aside, and compared at the next lease.
#pragma once

#include <optional>

#include "residency/vector.h"

namespace uvec {

// Both need the vector's lock. Seals the parts of `range` that are valid on the host and not sealed yet.
void takeGuardCopy(Vector& vector, Range range);
// The first sealed byte that has changed. Each change is reported once.
std::optional<size_t> findStrayWrite(Vector& vector, Range range);

}  // namespace uvec
