#include "bindings/packets.h"

#include "kernels/params.h"

namespace uvec {
namespace {

BuiltinLaunch::Part toPart(Numbers numbers, const std::vector<Operand>& operands) {
  const size_t operand = toSize(numbers[0]), begin = toSize(numbers[1]), end = toSize(numbers[2]);
  if (operand >= operands.size() || begin > end || end > operands[operand].range.size())
    fail("ARGUMENT", "a part of a built-in launch is outside its operand.");
  return {operand, begin, end - begin};
}

}  // namespace

KernelPacket::KernelPacket(Numbers packet) {
  constexpr size_t kHead = 11;
  if (packet.size() < kHead) fail("ARGUMENT", "a launch has eleven numbers at least.");
  const auto at = [&](size_t index) { return static_cast<unsigned>(toSize(packet[index])); };
  kernel = &kernelById(at(0));
  shape = {{at(3), at(4), at(5)}, {at(6), at(7), at(8)}, at(9), at(10) != 0};
  operands = toOperands(packet.subspan(kHead), at(1), kernel->gpu->device);
  for (size_t index = 0; index < operands.size(); ++index)
    operands[index].argumentOffset = toSize(packet[kHead + (index + 1) * kOperandNumbers - 1]);
  const Bytes rest = std::as_writable_bytes(packet.subspan(kHead + operands.size() * kOperandNumbers));
  arguments = rest.first(std::min<size_t>(at(2), rest.size()));
}

BuiltinPacket::BuiltinPacket(Numbers packet) {
  constexpr size_t kHead = 3, kLaunchHead = 8, kPartNumbers = 3;
  if (packet.size() < kHead) fail("ARGUMENT", "a built-in launch has three numbers at least.");
  const auto at = [&](size_t index) { return static_cast<unsigned>(toSize(packet[index])); };
  device = toDevice(packet[0]);
  schedule = static_cast<Schedule>(at(1));
  operands = toOperands(packet.subspan(kHead), at(2), device);
  packet = packet.subspan(kHead + operands.size() * kOperandNumbers);
  while (packet.size() > kLaunchHead && packet[0] != 0) {
    BuiltinLaunch& added = launches.emplace_back(HostKernel::byId(at(0)), at(1), at(2), at(3), at(4));
    const size_t scalars = at(5), listed = at(6), scalarsAt = kLaunchHead + listed * kPartNumbers;
    const size_t count = listed > 0 ? listed : operands.size(), spans = count * sizeof(OperandSpan);
    const size_t numbers = scalarsAt + divideUp(scalars, 8), wanted = added.kernel->paramBytes;
    if (spans + scalars != wanted || wanted > added.params.size() || count > added.partSlots.size() ||
        numbers > packet.size()) {
      fail("ARGUMENT", added.kernel->name, " takes ", wanted, " bytes of parameters, not ", spans + scalars, ".");
    }
    for (size_t index = 0; index < count; ++index) {
      added.partSlots[index] = listed > 0 ? toPart(packet.subspan(kLaunchHead + index * kPartNumbers), operands)
                                          : BuiltinLaunch::Part{index, 0, operands[index].range.size()};
    }
    added.partCount = count;
    added.writtenParts = std::min<size_t>(at(7), count);
    std::memcpy(added.params.data() + spans, packet.data() + scalarsAt, scalars);
    packet = packet.subspan(numbers);
  }
  if (launches.empty()) fail("ARGUMENT", "there is nothing to launch.");
}

}  // namespace uvec
