// The host implementations of the kernels in core.cu.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <span>

#include "kernels/digest.h"
#include "kernels/host_kernel.h"
#include "platform/basics.h"
#include "platform/crew.h"

namespace uvec {
namespace {

// Fills `bytes` at `target` with repeats of the `period` bytes at `element`; the last may be cut short.
void tile(std::byte* target, size_t bytes, const std::byte* element, size_t period) {
  const size_t cached = roundUp(16 * KiB, period);
  shareBytes(bytes, period, [&](size_t offset, size_t size) {
    std::byte* first = target + offset;
    size_t done = std::min(period, size);
    std::memcpy(first, element, done);
    while (done < size) {
      const size_t step = std::min({done, cached, size - done});
      std::memcpy(first + done, first, step);
      done += step;
    }
  });
}

void hostFill(const FillParams& p) {
  tile(toPointer(p.target.address), p.target.bytes, reinterpret_cast<const std::byte*>(p.pattern), sizeof p.pattern);
}

void hostStore(const StoreParams& p) {
  std::memcpy(toPointer(p.target.address), p.bytes, std::min<size_t>(p.target.bytes, sizeof p.bytes));
}

void hostRepeat(const RepeatParams& p) {
  tile(toPointer(p.target.address), p.target.bytes, toPointer(p.element.address), p.element.bytes);
}

void hostDigest(const DigestParams& params) {
  constexpr size_t kChunk = 4 * KiB;
  const size_t words = divideUp(params.first.bytes, 8);
  shareTasks(divideUp(words, kChunk), std::chrono::nanoseconds(words), [&](size_t chunk) {
    u64 sum = 0;
    for (size_t index = chunk * kChunk; index < std::min(words, (chunk + 1) * kChunk); ++index) {
      sum += digestTerm(params, index);
    }
    std::atomic_ref(*toPointer<u64>(params.result.address)) += sum;
  });
}

void hostSparseCopy(const SparseCopyParams& params) {
  for (const auto [offset, bytes] : std::span(toPointer<SparseCopyPiece>(params.pieces), params.count)) {
    std::memcpy(toPointer(params.target + offset), toPointer(params.source + offset), bytes);
  }
}

const bool kCoreRegistered[] = {
    HostKernel::add<FillParams, hostFill>("uvec_fill"),
    HostKernel::add<StoreParams, hostStore>("uvec_store"),
    HostKernel::add<RepeatParams, hostRepeat>("uvec_repeat"),
    HostKernel::add<DigestParams, hostDigest>("uvec_digest"),
    HostKernel::add<SparseCopyParams, hostSparseCopy>("uvec_sparse_copy"),
};

}  // namespace
}  // namespace uvec
