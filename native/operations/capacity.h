// Changing the capacity of a vector whose mirrors are paged. Nothing is copied, and every mirror stays valid.
// The capacity may exceed a mirror's addresses, but the length and what is backed never do.
// Both calls return nullopt if the vector cannot be changed in place.
#pragma once

#include "residency/vector.h"

namespace uvec {

// Moves each mirror whose addresses end before `neededEnd` to some that suit `capacity`. It needs a lease on all bytes.
std::optional<Status> findAddresses(Caller& caller, Vector& vector, size_t neededEnd, size_t capacity);

// Also backs `needed` on `device`, and all up to its end on the device that the vector is kept on. Growth needs only a
// lease on the tail. Unless it is Done, the capacity is as it was.
std::optional<Status> changeCapacity(Caller& caller, Vector& vector, size_t capacity, int device, Range needed);

}  // namespace uvec
