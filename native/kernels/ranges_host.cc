// The host implementations of the kernels in ranges.cu.
#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/host_kernel.h"
#include "kernels/ranges.h"
#include "platform/basics.h"
#include "platform/crew.h"
#include "platform/executor.h"

namespace uvec {
namespace {

// Calls body(begin, end) for runs of `size` ranges, which each take some tens of microseconds.
template <class Body>
void forEachRun(size_t count, size_t size, const Body& body) {
  shareTasks(divideUp(count, size), divideUp(count, size) * kWorthWaking,
             [&](size_t run) { body(run * size, std::min(count, (run + 1) * size)); });
}

// Short ranges lie anywhere, so their cache lines are asked for well before they are copied.
void moveRun(const RangesParams& params, size_t begin, size_t end) {
  constexpr size_t kAhead = 16;
  std::array<ResolvedRange, kAhead> coming{};
  for (size_t index = begin; index < end + kAhead; ++index) {
    ResolvedRange& range = coming[index % kAhead];
    if (range.bytes > 2 * MiB) {
      moveBytes(toPointer(range.target), toPointer(range.source), range.bytes);
    } else if (range.bytes > 0) {
      std::memmove(toPointer(range.target), toPointer(range.source), range.bytes);
    }
    range = index < end ? resolveRange(params, index) : ResolvedRange{};
    if (range.bytes == 0) continue;
    for (const u64 offset : {u64{0}, range.bytes - 1}) {
      __builtin_prefetch(toPointer(range.source + offset));
      __builtin_prefetch(toPointer(range.target + offset), 1);
    }
  }
}

// On the host the check lists nothing, so its list never overflows.
void relistRanges(const RangesParams&) {}

void resetRanges(const RangesParams& params) {
  resetVerdict(params);
  std::fill_n(marksOf(params), params.markWords, 0);
}

// It lists nothing: `moveBytes` shares a large range out by itself.
void checkRanges(const RangesParams& params) {
  if (params.checkResets) resetVerdict(params);
  std::mutex mutex;
  forEachRun(params.count, 64 * KiB, [&](size_t begin, size_t end) {
    u64 bytes = 0, firstBad = kNoRange;
    for (size_t index = begin; index < end && firstBad == kNoRange; ++index) {
      const ResolvedRange range = resolveRange(params, index);
      if (!range.valid) firstBad = index;
      bytes += range.bytes;
    }
    const Lock lock(mutex);
    planOf(params).unlistedBytes += bytes;
    planOf(params).refused |= firstBad != kNoRange;
    verdictOf(params).outOfBounds = std::min(verdictOf(params).outOfBounds, firstBad);
  });
}

void markRanges(const RangesParams& params) {
  for (size_t index = 0; index < params.count && !planOf(params).refused; ++index) {
    const ResolvedRange range = resolveRange(params, index);
    if (range.bytes == 0) continue;
    const u64 begin = range.targetBegin, end = begin + range.length;
    for (u64 word = begin / 32; word * 32 < end; ++word) {
      const u32 bits = markBits(word, begin, end);
      if (marksOf(params)[word] & bits) {
        verdictOf(params).overlapping = index;
        planOf(params).refused = 1;
      }
      marksOf(params)[word] |= bits;
    }
  }
}

void moveRanges(const RangesParams& params) {
  const RangePlan& plan = planOf(params);
  if (plan.refused || params.count == 0) return;
  constexpr size_t kCostOfRange = 128;  // as bytes
  const size_t size = MiB / (plan.unlistedBytes / params.count + kCostOfRange) + 1;
  forEachRun(params.count, size, [&](size_t begin, size_t end) { moveRun(params, begin, end); });
}

const bool kRangeRegistered[] = {
    HostKernel::add<RangesParams, resetRanges>("uvec_ranges_reset"),
    HostKernel::add<RangesParams, checkRanges>("uvec_ranges_check"),
    HostKernel::add<RangesParams, markRanges>("uvec_ranges_mark"),
    HostKernel::add<RangesParams, relistRanges>("uvec_ranges_relist"),
    HostKernel::add<RangesParams, moveRanges>("uvec_ranges_copy"),
};

}  // namespace
}  // namespace uvec
