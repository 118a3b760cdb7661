#include "bindings/packets.h"

#include "kernels/params.h"

namespace uvec {

KernelPacket::KernelPacket(Numbers packet) {
  constexpr size_t kHead = 11;
  if (packet.size() < kHead) fail("ARGUMENT", "a launch has eleven numbers at least.");
  const auto at = [&](size_t index) { return static_cast<unsigned>(toSize(packet[index])); };
  kernel = &kernelById(at(0));
  shape = {{at(3), at(4), at(5)}, {at(6), at(7), at(8)}, at(9), at(10) != 0};
  operands = toOperands(packet.subspan(kHead), at(1), kernel->gpu->device);
  const Bytes rest = std::as_writable_bytes(packet.subspan(kHead + operands.size() * kOperandNumbers));
  arguments = rest.first(std::min<size_t>(at(2), rest.size()));
}

BuiltinPacket::BuiltinPacket(Numbers packet) {
  constexpr size_t kHead = 3, kLaunchHead = 5;
  if (packet.size() < kHead) fail("ARGUMENT", "a built-in launch has three numbers at least.");
  const auto at = [&](size_t index) { return static_cast<unsigned>(toSize(packet[index])); };
  device = toDevice(packet[0]);
  schedule = static_cast<Schedule>(at(1));
  operands = toOperands(packet.subspan(kHead), at(2), device);
  packet = packet.subspan(kHead + operands.size() * kOperandNumbers);
  const size_t spans = operands.size() * sizeof(OperandSpan);
  while (packet.size() > kLaunchHead && packet[0] != 0) {
    BuiltinLaunch& added = launches.emplace_back(HostKernel::byId(at(0)), at(1), at(2), at(3));
    const size_t scalars = at(4), numbers = kLaunchHead + divideUp(scalars, 8), wanted = added.kernel->paramBytes;
    if (spans + scalars != wanted || wanted > added.params.size() || numbers > packet.size()) {
      fail("ARGUMENT", added.kernel->name, " takes ", wanted, " bytes of parameters, not ", spans + scalars, ".");
    }
    std::memcpy(added.params.data() + spans, &packet[kLaunchHead], scalars);
    packet = packet.subspan(numbers);
  }
  if (launches.empty()) fail("ARGUMENT", "there is nothing to launch.");
}

}  // namespace uvec
