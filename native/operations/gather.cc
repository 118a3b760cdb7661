#include "operations/gather.h"

#include "device/kernel.h"
#include "memory/retirement.h"
#include "operations/staging.h"

namespace uvec {
namespace {

constexpr size_t kPieceBytes = 4 * KiB;
constexpr size_t kMostPiecesToARange = 12;  // on average; from there a copy takes longer than queuing it
static_assert(Gather::kMostRanges * kMostPiecesToARange * sizeof(GatherPiece) <= kStagingChunk);

// Where the GPU sees host memory, or 0 if that is not pinned.
uint64_t mappedAddress(Gpu& gpu, uint64_t address) {
  cu::Address mapped = 0;
  return gpu.driver.MemHostGetDevicePointer(&mapped, toPointer(address), 0) == cu::kSuccess ? mapped : 0;
}

}  // namespace

std::optional<Gather> Gather::plan(Gpu& gpu, const Operand& target, const Operand& source) {
  const Ranges parts = target.only;
  if (parts.size() < kFewestRanges || (target.device != kHost && source.device != kHost)) return std::nullopt;
  size_t count = 0;
  for (const Range part : parts) count += divideUp(part.size(), kPieceBytes);
  if (count > parts.size() * kMostPiecesToARange) return std::nullopt;

  Gather gather;
  gather.table_ = stagingMemory(gpu, count * sizeof(GatherPiece));
  const auto baseOf = [&](const Operand& side) {
    return side.device == kHost ? mappedAddress(gpu, side.mirror.address()) : side.mirror.address();
  };
  const auto [to, from, table, _] =
      gather.params_ = {baseOf(target), baseOf(source), mappedAddress(gpu, gather.table_->address), count};
  if (!to || !from || !table) return std::nullopt;

  auto* piece = toPointer<GatherPiece>(gather.table_->address);
  for (const Range part : parts) {
    for (size_t at = part.begin; at < part.end; at += kPieceBytes)
      *piece++ = {at, std::min(kPieceBytes, part.end - at)};
  }
  return gather;
}

EventPtr Gather::queue(Stream& stream) {
  launch(stream, Builtin::Gather, 32 * params_.count, params_);
  const EventPtr event = stream.record();
  retire(kHost, std::move(table_), 0, {event});
  return event;
}

}  // namespace uvec
