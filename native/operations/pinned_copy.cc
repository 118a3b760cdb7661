#include "operations/pinned_copy.h"

#include "operations/staging.h"

namespace uvec {

std::vector<Segment> splitAtRegistrations(const std::vector<Segment>& segments, const Pins& pins, Direction direction) {
  std::vector<Segment> split;
  auto at = pins.list().begin();
  for (Segment left : segments) {
    while (left.bytes > 0) {
      const uint64_t host = direction == Direction::Up ? left.from : left.to;
      while ((*at)->addresses.end <= host) ++at;
      const uint64_t bytes = std::min(left.bytes, (*at)->addresses.end - host);
      split.push_back({left.to, left.from, bytes, *at});
      left = {left.to + bytes, left.from + bytes, left.bytes - bytes};
    }
  }
  return split;
}

cu::Result queueCopy(Stream& stream, const Segment& segment, Direction direction, int attempts) {
  const cu::Driver& driver = stream.gpu.driver;
  const auto& [to, from, bytes, _] = segment;
  for (;;) {
    const cu::Result result = direction == Direction::Up
                                  ? driver.MemcpyHtoDAsync(to, toPointer(from), bytes, stream.handle)
                                  : driver.MemcpyDtoHAsync(toPointer(to), from, bytes, stream.handle);
    if (result == cu::kSuccess || --attempts == 0) return result;
  }
}

void copyWhilePinning(Gpu& gpu, const std::vector<Segment>& segments, Direction direction, int attempts) {
  constexpr size_t kMostQueued = 128;  // a full queue would block every thread that uses the stream
  Stream& stream = gpu.streams().copies(direction);
  Gpu *into = direction == Direction::Up ? &gpu : nullptr, *outOf = direction == Direction::Up ? nullptr : &gpu;
  size_t queued = 0;
  const auto drain = [&] {
    if (std::exchange(queued, 0) > 0) waitFor(stream.record());
  };
  try {
    for (const Segment& segment : segments) {
      if (segment.registration->awaitOutcome() == Pinning::Refused) {
        copyNow(into, segment.to, outOf, segment.from, segment.bytes, attempts);
        continue;
      }
      gpu.bind();
      gpu.check(queueCopy(stream, segment, direction, attempts), "a copy");
      if (++queued == kMostQueued) drain();
    }
  } catch (...) {
    if (!gpu.lost()) drain();  // the job's end must mean that nothing is on its way
    throw;
  }
  drain();
  gpu.check(cu::kSuccess, "a copy");
}

}  // namespace uvec
