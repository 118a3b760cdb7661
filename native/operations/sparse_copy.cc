#include "operations/sparse_copy.h"

#include "device/kernel.h"
#include "device/module.h"
#include "memory/retirement.h"
#include "operations/staging.h"

namespace uvec {
namespace {

constexpr size_t kPieceBytes = 4 * KiB;
constexpr size_t kMostPiecesToARange = 12;  // on average; from there a copy takes longer than queuing it
constexpr size_t kMostPlainCopies = 256;    // the driver blocks a thread that has about 1,000 queued
static_assert(SparseCopy::kMostRanges * kMostPiecesToARange * sizeof(SparseCopyPiece) <= kStagingChunk);

}  // namespace

std::optional<SparseCopy> SparseCopy::plan(Gpu& gpu, const Operand& target, const Operand& source) {
  const Ranges parts = target.only;
  if (parts.size() < kFewestRanges || (target.device != kHost && source.device != kHost)) return std::nullopt;
  // Large ranges are left to plain copies, unless there are too many. Then the pieces grow, so that the table fits.
  const size_t mostPieces = parts.size() * kMostPiecesToARange;
  const auto piecesOf = [&](size_t size) {
    size_t pieces = 0;
    for (const Range part : parts) pieces += divideUp(part.size(), size);
    return pieces;
  };
  size_t pieceBytes = kPieceBytes, count = piecesOf(pieceBytes);
  if (count > mostPieces && parts.size() <= kMostPlainCopies) return std::nullopt;
  while (count > mostPieces) count = piecesOf(pieceBytes *= 2);
  SparseCopy sparse;
  sparse.table_ = pinnedStaging(gpu, count * sizeof(SparseCopyPiece));
  if (!sparse.table_) return std::nullopt;
  const auto baseOf = [&](const Operand& side) -> uint64_t {
    const uint64_t base = side.mirror.address(), first = base + parts[0].begin;
    if (side.device != kHost) return base;
    // Several registrations lie side by side for the GPU only where it sees them at the host's own addresses.
    if (side.mirror.allocation->paged()) return gpu.mappedAddress(first) == first ? base : 0;
    return gpu.mappedAddress(base);
  };
  const auto [to, from, table, _] =
      sparse.params_ = {baseOf(target), baseOf(source), gpu.mappedAddress(sparse.table_->address), count};
  if (!to || !from || !table) return std::nullopt;

  auto* piece = toPointer<SparseCopyPiece>(sparse.table_->address);
  for (const Range part : parts) {
    for (size_t at = part.begin; at < part.end; at += pieceBytes) *piece++ = {at, std::min(pieceBytes, part.end - at)};
  }
  return sparse;
}

EventPtr SparseCopy::queue(Stream& stream) {
  const unsigned blocks = std::min<size_t>(32 * params_.count / kBlockThreads + 1, stream.gpu.multiprocessors * 32);
  void* parameters = &params_;
  launch(stream, stream.gpu.core->function("uvec_sparse_copy"), {{blocks, 1, 1}, {kBlockThreads, 1, 1}}, &parameters,
         "a copy");
  const EventPtr event = stream.record();
  retire(kHost, std::move(table_), 0, {event});
  return event;
}

}  // namespace uvec
