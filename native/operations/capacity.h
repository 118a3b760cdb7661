// Changing the capacity of a vector whose mirrors are paged. Nothing is copied, and every mirror stays valid.
// Both calls give nothing if they cannot do it.
#pragma once

#include "residency/vector.h"

namespace uvec {

// Under a lease on everything. Moves the mirrors that have too few addresses for `capacity` to others.
std::optional<Status> findAddresses(Caller& caller, Vector& vector, size_t capacity);

// Also backs `needed` on `device`, and all up to its end on the device that the vector is kept on. Growth needs only a
// lease on the tail. Unless it is Done, the capacity is as it was.
std::optional<Status> changeCapacity(Caller& caller, Vector& vector, size_t capacity, int device, Range needed);

}  // namespace uvec
