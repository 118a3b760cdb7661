// Copies between a GPU and a paged host mirror, which is pinned in several registrations. The driver refuses a copy
// that spans two.
#pragma once

#include "memory/registration.h"

namespace uvec {

struct Segment {
  uint64_t to, from, bytes;
  RegistrationPtr registration{};  // that its host side lies in, if that is known
};

// Cuts the segments where `pins`, which cover their host sides, meet.
std::vector<Segment> splitAtRegistrations(const std::vector<Segment>& segments, const Pins& pins, Direction direction);

cu::Result queueCopy(Stream& stream, const Segment& segment, Direction direction, int attempts = 1);

// Runs in a job. It copies each segment as soon as that is pinned, or through staging blocks if pinning is refused, and
// returns when all have arrived. A copy that the driver refuses is tried up to `attempts` times.
void copyWhilePinning(Gpu& gpu, const std::vector<Segment>& segments, Direction direction, int attempts);

}  // namespace uvec
