// The binding for copies between tensors.
#include "bindings/bind.h"
#include "operations/strided.h"

namespace uvec {
namespace {

int64_t toStep(double number) {
  const auto magnitude = static_cast<int64_t>(toSize(std::abs(number)));
  return number < 0 ? -magnitude : magnitude;
}

// The operands are the target and the source. An axis is its size, the source's step and the target's, in bytes.
Status copyTensor(Session& session, DeviceNumber device, Numbers operands, Numbers numbers, size_t rank,
                  bool background) {
  auto list = toOperands(operands, 2, device);
  if (rank > numbers.size() / 3 || list[0].mode == Mode::Read || list[1].mode != Mode::Read) {
    fail("ARGUMENT", "a strided copy takes a target, a source, and three numbers for each axis.");
  }
  std::vector<CopyAxis> axes(rank);
  for (size_t index = 0; index < rank; ++index) {
    axes[index] = {toStep(numbers[3 * index]), toStep(numbers[3 * index + 1]), toStep(numbers[3 * index + 2])};
  }
  return copyStrided(session, std::move(list[0]), std::move(list[1]), std::move(axes), background);
}

}  // namespace

void exportTensors(Exports& exports) { exports.operation<copyTensor>("operations", "copyTensor"); }

}  // namespace uvec
