#include "operations/strided.h"

#include "operations/builtin.h"
#include "platform/error.h"

namespace uvec {
namespace {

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

BuiltinLaunch toBuiltin(const StridedLaunch& part) {
  auto built = std::visit([&](const auto& params) { return BuiltinLaunch(part.kernel, 0, &params); }, part.params);
  built.shape = part.shape;
  return built;
}

}  // namespace

Status copyStrided(Caller& caller, Operand target, Operand source, std::vector<CopyAxis> axes, bool background) {
  if (axes.size() > kStridedAxes) fail("ARGUMENT", "a strided copy has too many axes.");
  const int device = target.device;
  const size_t bytes = bytesCopied(axes, target.range.size());
  const uint64_t targetOrigin = originIn(target.range, axes, &CopyAxis::targetStep);
  const uint64_t sourceOrigin = originIn(source.range, axes, &CopyAxis::sourceStep);
  Work work(caller, {std::move(target), std::move(source)});
  return runBuiltin(
      caller, work, {device, "uvec_strided_1", bytes, background}, [&](const std::vector<Operand>& ready) {
        const auto parts =
            planStridedCopy({ready[1].address() + sourceOrigin, ready[0].address() + targetOrigin, std::move(axes)});
        std::vector<BuiltinLaunch> launches;
        std::ranges::transform(parts, std::back_inserter(launches), toBuiltin);
        return launches;
      });
}

}  // namespace uvec
