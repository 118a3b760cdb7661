#include "operations/packet.h"

#include <cstring>

namespace uvec {
namespace {

// Takes `count` of them off the front.
template <class T>
std::span<T> take(std::span<double>& numbers, size_t count) {
  constexpr size_t kEach = sizeof(T) / sizeof(double);
  if (count > numbers.size() / kEach) fail("ARGUMENT", "a packet ends too early.");
  const std::span<T> taken(reinterpret_cast<T*>(numbers.data()), count);
  numbers = numbers.subspan(count * kEach);
  return taken;
}

unsigned toUnsigned(double number) { return static_cast<unsigned>(toSize(number)); }

std::array<unsigned, 3> toDimensions(const double (&sizes)[3]) {
  return {toUnsigned(sizes[0]), toUnsigned(sizes[1]), toUnsigned(sizes[2])};
}

// A compiled kernel checks its indices against these lengths, so each must be that of a part whose address is beside
// it.
void checkSpans(const Launch& launch, const std::vector<Operand>& operands) {
  for (const auto [offset, elementBytes, mostElements] : launch.program->spans) {
    uint64_t span[2];
    std::memcpy(span, &launch.arguments[offset], sizeof span);
    const auto covers = [&, size = elementBytes](const PacketSlot& slot) {
      return toSize(slot.begin) < toSize(slot.end) &&
             operands[toSize(slot.operand)].address() + toSize(slot.begin) == span[0] &&
             span[1] <= (toSize(slot.end) - toSize(slot.begin)) / size;
    };
    if (span[1] > mostElements || (span[1] != 0 && std::ranges::none_of(launch.slots, covers)))
      fail("ARGUMENT", "an argument is out of place.");
  }
}

}  // namespace

bool Launch::placeAddresses(const std::vector<Operand>& operands) const {
  bool hasChanged = false;
  for (const PacketSlot& slot : slots) {
    const size_t index = toSize(slot.operand), begin = toSize(slot.begin), end = toSize(slot.end);
    const size_t offset = toSize(slot.offset);
    uint64_t address = 0;
    if (offset + sizeof address > arguments.size() || (begin < end && index >= operands.size()))
      fail("ARGUMENT", "an argument is out of place.");
    if (begin < end) {
      operands[index].vector->checkRange(Range{begin, end}.shifted(operands[index].range.begin));
      address = operands[index].address() + begin;
    }
    hasChanged |= std::memcmp(&arguments[offset], &address, sizeof address) != 0;
    std::memcpy(&arguments[offset], &address, sizeof address);
  }
  if (program) checkSpans(*this, operands);
  return hasChanged;
}

Packet::Packet(std::span<double> numbers) : head(take<PacketHead>(numbers, 1)[0]), flags_(toSize(head.flags)) {
  if (has(kInBackground) || has(kCallsBack)) {
    copy_ = std::make_shared<std::vector<double>>(numbers.begin(), numbers.end());
    numbers = *copy_;
  }
  operands = take<double>(numbers, toSize(head.operands) * kOperandNumbers);
  lengths = take<const PacketLength>(numbers, toSize(head.lengths));
  launches_ = numbers;
}

std::vector<Launch> Packet::launches() const {
  std::vector<Launch> all;
  all.reserve(std::min(toSize(head.launches), launches_.size()));
  std::span<double> rest = launches_;
  for (size_t left = toSize(head.launches); left > 0; --left) {
    const PacketLaunch& each = take<PacketLaunch>(rest, 1)[0];
    const LaunchShape shape{toDimensions(each.grid), toDimensions(each.block), toUnsigned(each.sharedBytes),
                            each.isCooperative != 0};
    const auto slots = take<const PacketSlot>(rest, toSize(each.slots));
    const size_t bytes = toSize(each.argumentBytes);
    const auto arguments = std::as_writable_bytes(take<double>(rest, divideUp(bytes, sizeof(double))));
    const auto predecessors = take<const double>(rest, toSize(each.predecessors));
    all.push_back({toSize(each.kernel), shape, slots, arguments.first(bytes), predecessors});
  }
  return all;
}

}  // namespace uvec
