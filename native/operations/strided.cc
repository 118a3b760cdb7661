#include "operations/strided.h"

#include "device/module.h"
#include "kernels/strided_host.h"
#include "operations/operations.h"
#include "platform/error.h"

namespace uvec {
namespace {

constexpr char kStridedPtx[] =
#include "strided.ptx.inc"
    ;

// Where index zero lies in `range`.
uint64_t originIn(Range range, std::span<const CopyAxis> axes, int64_t CopyAxis::* step) {
  __int128 before = 0, after = 0;
  for (const CopyAxis& axis : axes) {
    (axis.*step < 0 ? before : after) += __int128{axis.size - 1} * std::abs(axis.*step);
  }
  if (before + after + 1 != range.size()) fail("RANGE", "a strided layout does not span its range.");
  return before;
}

size_t bytesCopied(std::span<const CopyAxis> axes, size_t limit) {
  size_t bytes = 1;
  for (const CopyAxis& axis : axes) {
    if (axis.size < 1 || static_cast<size_t>(axis.size) > limit / bytes || (axis.size > 1 && axis.targetStep == 0)) {
      fail("ARGUMENT", "a strided target is empty, or repeats its bytes.");
    }
    bytes *= axis.size;
  }
  return bytes;
}

void launchParts(Stream& stream, const Module& module, Work& work, std::span<StridedLaunch> parts) {
  const auto addressOf = [](auto& params) -> void* { return &params; };
  for (StridedLaunch& part : parts) {
    try {
      launch(stream, module.function(part.kernel), part.shape, std::visit(addressOf, part.params));
    } catch (const Error&) {
      if (&part == &parts.front()) throw;
      work.spoil();
      work.addUses(stream.record());
      throw;
    }
  }
  work.commit(stream.record());
}

}  // namespace

Status copyStrided(Caller& caller, Operand target, Operand source, std::vector<CopyAxis> axes, bool background) {
  if (axes.size() > kStridedAxes) fail("ARGUMENT", "a strided copy has too many axes.");
  const int device = target.device;
  const size_t bytes = bytesCopied(axes, target.range.size());
  const uint64_t targetOrigin = originIn(target.range, axes, &CopyAxis::targetStep);
  const uint64_t sourceOrigin = originIn(source.range, axes, &CopyAxis::sourceStep);
  const Module* module = device == kHost ? nullptr : Module::use(caller, device, kStridedPtx);
  if (device != kHost && !module) return Status::Busy;

  Work work(caller, {std::move(target), std::move(source)});
  Status status = Status::Done;
  Stream* stream = device == kHost ? nullptr : work.prepareOnStream(device, status);
  if (device == kHost) status = work.prepare(nullptr);
  if (status != Status::Done) return status;

  auto launches = planStridedCopy(
      {work.operands[1].address() + sourceOrigin, work.operands[0].address() + targetOrigin, std::move(axes)});
  if (!stream) {
    runOnHost(caller, work, bytes, background, [parts = std::move(launches)] {
      for (const StridedLaunch& part : parts) std::visit([](const auto& params) { hostKernel(params); }, part.params);
    });
    return Status::Done;
  }
  launchParts(*stream, *module, work, launches);
  return Status::Done;
}

}  // namespace uvec
