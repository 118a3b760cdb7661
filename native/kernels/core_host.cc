#include "kernels/core_host.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <span>

#include "kernels/digest.h"
#include "kernels/ranges_host.h"
#include "kernels/strided_host.h"
#include "platform/basics.h"
#include "platform/executor.h"

namespace uvec {
namespace {

// Fills `bytes` at `target` with repeats of the `period` bytes at `element`; the last may be cut short.
void tile(std::byte* target, size_t bytes, const std::byte* element, size_t period) {
  const size_t chunk = roundUp(2 * MiB, period);
  const size_t cached = roundUp(16 * KiB, period);
  parallelFor(divideUp(bytes, chunk), 8, [&](size_t index) {
    std::byte* first = target + index * chunk;
    const size_t size = std::min(chunk, bytes - index * chunk);
    size_t done = std::min(period, size);
    std::memcpy(first, element, done);
    while (done < size) {
      const size_t step = std::min({done, cached, size - done});
      std::memcpy(first + done, first, step);
      done += step;
    }
  });
}

template <class Params>
constexpr Twin twin(std::string_view name) {
  return {name, sizeof(Params), [](const void* bytes) {
            Params params;
            std::memcpy(&params, bytes, sizeof params);
            hostKernel(params);
          }};
}

constexpr Twin kTwins[] = {
    twin<FillParams>("uvec_fill"),           twin<RepeatParams>("uvec_repeat"),
    twin<StridedParams>("uvec_strided_1"),   twin<StridedParams>("uvec_strided_2"),
    twin<StridedParams>("uvec_strided_4"),   twin<StridedParams>("uvec_strided_8"),
    twin<StridedParams>("uvec_strided_16"),  twin<TileParams>("uvec_tiled_1"),
    twin<TileParams>("uvec_tiled_2"),        twin<TileParams>("uvec_tiled_4"),
    twin<TileParams>("uvec_tiled_8"),        twin<TileParams>("uvec_tiled_16"),
    twin<TileParams>("uvec_tiled_packed_1"), twin<TileParams>("uvec_tiled_packed_2"),
    twin<DigestParams>("uvec_digest"),       twin<GatherParams>("uvec_gather"),
};

}  // namespace

void hostKernel(const FillParams& params) {
  std::byte element[16];
  const auto* pattern = reinterpret_cast<const std::byte*>(params.pattern);
  std::rotate_copy(pattern, pattern + params.target % 16, pattern + 16, element);
  tile(toPointer(params.target), params.bytes, element, sizeof element);
}

void hostKernel(const RepeatParams& params) {
  tile(toPointer(params.target), params.bytes, toPointer(params.element), params.elementBytes);
}

void hostKernel(const DigestParams& params) {
  constexpr size_t kChunk = 256 * KiB;
  const size_t words = divideUp(params.bytes, 8);
  parallelFor(divideUp(words, kChunk), 8, [&](size_t chunk) {
    u64 sum = 0;
    for (size_t index = chunk * kChunk; index < std::min(words, (chunk + 1) * kChunk); ++index) {
      sum += digestTerm(params, index);
    }
    std::atomic_ref(*toPointer<u64>(params.result)) += sum;
  });
}

void hostKernel(const GatherParams& params) {
  for (const auto [offset, bytes] : std::span(toPointer<GatherPiece>(params.pieces), params.count)) {
    std::memcpy(toPointer(params.target + offset), toPointer(params.source + offset), bytes);
  }
}

const Twin* findTwin(std::string_view name) {
  const auto found = std::ranges::find(kTwins, name, &Twin::name);
  return found == std::end(kTwins) ? findRangeTwin(name) : found;
}

}  // namespace uvec
