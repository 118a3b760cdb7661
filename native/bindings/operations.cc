// Bindings for what is done to the contents of vectors.
#include "operations/operations.h"

#include "bindings/bind.h"
#include "kernels/params.h"
#include "operations/builtin.h"
#include "operations/ranges.h"

namespace uvec {
namespace {

Status openForUser(Session& session, DeviceNumber device, Numbers operands, size_t count, bool onStream) {
  return openOperands(session, device, toOperands(operands, count, device), onStream && device != kHost);
}

// Done if `open` would be, and changes no validity. It needs no lease, and leaves out what has been cut off the
// vectors: bytes past the length may be valid nowhere without having been lost.
// With `pollMs`, it waits that long for what is in the way.
Status probe(Session& session, DeviceNumber device, Numbers operands, size_t count, std::optional<double> pollMs) {
  Work work(session, toOperands(operands, count, device));
  for (Operand& operand : work.operands) operand.range = operand.range.upTo(operand.vector->length());
  const Status status = work.prepare(nullptr);
  if (status != Status::Busy || !pollMs) return status;
  work.unlock();
  if (!waitFor(session.blockers, std::chrono::microseconds(toSize(*pollMs * 1000)))) return status;
  work.lock();
  return work.prepare(nullptr);
}

void fence(Session& session, VectorPtr vector, size_t begin, size_t end, DeviceNumber device, bool wrote) {
  fenceLease(session, vector, {begin, end}, device, wrote);
}

Status refresh(Session& session, VectorPtr vector, size_t begin, size_t end, DeviceNumber target,
               std::optional<double> onlyFrom, bool forCaller) {
  const auto source = onlyFrom ? std::optional<int>(toDevice(*onlyFrom)) : std::nullopt;
  return refreshMirror(session, vector, {begin, end}, target, source,
                       forCaller ? CopyPurpose::NextWork : CopyPurpose::Background);
}

// Under a write lease that is about to end.
void refreshKept(Session& session, VectorPtr vector, size_t begin, size_t end) {
  refreshKeptMirror(session, vector, {begin, end});
}

Status copyRange(Session& session, VectorPtr target, size_t targetBegin, DeviceNumber targetDevice, VectorPtr source,
                 size_t sourceBegin, DeviceNumber sourceDevice, size_t bytes, bool background) {
  return copy(session, {target, {targetBegin, targetBegin + bytes}, targetDevice, Mode::Overwrite},
              {source, {sourceBegin, sourceBegin + bytes}, sourceDevice, Mode::Read}, background);
}

// A later part of a copy that `copyRange` began. It is not held up by the stream's backlog, or a copy in many parts
// that has to start over after each wait would never end. With `adds`, the target's other mirrors stay valid.
// With `acceptsPoison` it also copies what is poisoned, and the caller marks that in the target.
Status copyMore(Session& session, VectorPtr target, size_t targetBegin, DeviceNumber targetDevice, VectorPtr source,
                size_t sourceBegin, DeviceNumber sourceDevice, size_t bytes, bool background, bool adds,
                bool acceptsPoison) {
  return copy(session,
              {target, {targetBegin, targetBegin + bytes}, targetDevice, adds ? Mode::Refresh : Mode::Overwrite},
              {.vector = source,
               .range = {sourceBegin, sourceBegin + bytes},
               .device = sourceDevice,
               .mode = Mode::Read,
               .acceptsPoison = acceptsPoison},
              background, Backlog::Ignore);
}

size_t findBuiltin(Session&, std::string name) {
  const HostKernel* kernel = HostKernel::find(name);
  if (!kernel) fail("ARGUMENT", "the built-in kernel ", name, " has no host implementation.");
  return kernel->id;
}

// `packet` has the device, whether large work on the host may become a job, the count of operands, and the operands.
// Then, for each launch: the kernel's id, the bytes per thread, the blocks, the shared bytes, the size of the scalars,
// and the scalars, padded to whole numbers. An id of 0 ends it.
Status builtin(Session& session, Numbers packet) {
  constexpr size_t kHead = 5;
  if (packet.size() < 3) fail("ARGUMENT", "the packet is too short.");
  const int device = toDevice(packet[0]);
  const bool background = packet[1] != 0;
  const size_t count = toSize(packet[2]);
  auto operands = toOperands(packet.subspan(3), count, device);
  packet = packet.subspan(3 + count * kOperandNumbers);
  std::vector<BuiltinLaunch> launches;
  while (packet.size() > kHead && packet[0] != 0) {
    const auto at = [&](size_t index) { return static_cast<unsigned>(toSize(packet[index])); };
    BuiltinLaunch& added = launches.emplace_back(HostKernel::byId(at(0)), at(1), at(2), at(3));
    const size_t spans = count * sizeof(OperandSpan), scalars = at(4), numbers = kHead + divideUp(scalars, 8);
    if (spans + scalars != added.kernel->paramBytes || spans + scalars > added.params.size() ||
        numbers > packet.size()) {
      fail("ARGUMENT", added.kernel->name, " takes ", added.kernel->paramBytes, " bytes of parameters, not ",
           spans + scalars, ".");
    }
    std::memcpy(added.params.data() + spans, &packet[kHead], scalars);
    packet = packet.subspan(numbers);
  }
  if (launches.empty()) fail("ARGUMENT", "there is nothing to launch.");
  return runBuiltin(session, device, std::move(operands), std::move(launches), background);
}

Status copyBatch(Session& session, DeviceNumber device, Numbers operands, size_t count, size_t ranges,
                 size_t elementBytes, bool checkOverlap, bool checkOnly, size_t earlierUses, bool background) {
  return copyRanges(session, device, toOperands(operands, count, device),
                    {ranges, elementBytes, checkOverlap, checkOnly, earlierUses}, background);
}

std::byte* arrayPart(Bytes array, size_t offset, size_t bytes) {
  if (offset + bytes > array.size()) fail("LENGTH", "the array was shrunk or detached during the copy.");
  return array.data() + offset;
}

Deadline deadlineAfter(double ms) {
  if (!(ms < 1e12)) return std::nullopt;
  return Clock::now() + std::chrono::microseconds(toSize(ms * 1000));
}

Status copyFromArray(Session& session, VectorPtr vector, size_t begin, DeviceNumber device, Bytes array, size_t offset,
                     size_t bytes, double limitMs) {
  return copyIn(session, {vector, {begin, begin + bytes}, device, Mode::Overwrite}, arrayPart(array, offset, bytes),
                deadlineAfter(limitMs));
}

Status copyToArray(Session& session, VectorPtr vector, size_t begin, DeviceNumber device, Bytes array, size_t offset,
                   size_t bytes, double limitMs) {
  return copyOut(session, arrayPart(array, offset, bytes), {vector, {begin, begin + bytes}, device, Mode::Read},
                 deadlineAfter(limitMs));
}

// One array, since Node is slow to open each. Its numbers are the kernel's id, the
// count of operands and of argument bytes, the grid, the block, the shared bytes, whether it is cooperative, and the
// operands, whose last numbers are where their addresses go. The argument bytes follow.
Status launchPacket(Session& session, Numbers packet) {
  constexpr size_t kHead = 11;
  if (packet.size() < kHead) fail("ARGUMENT", "a launch has eleven numbers at least.");
  const auto at = [&](size_t index) { return static_cast<unsigned>(toSize(packet[index])); };
  const Kernel& kernel = kernelById(at(0));
  const Numbers fields = packet.subspan(kHead);
  auto operands = toOperands(fields, at(1), kernel.gpu->device);
  const Bytes rest = std::as_writable_bytes(fields.subspan(operands.size() * kOperandNumbers));
  const Bytes arguments = rest.first(std::min<size_t>(at(2), rest.size()));
  return launchKernel(session, kernel, {{at(3), at(4), at(5)}, {at(6), at(7), at(8)}, at(9), at(10) != 0}, arguments,
                      std::move(operands));
}

}  // namespace

void exportOperations(Exports& exports) {
  exports.add<openForUser>("operations", "open");
  exports.add<probe>("operations", "probe");
  exports.add<fence>("operations", "fence");
  exports.add<refresh>("residency", "refresh");
  exports.add<refreshKept>("residency", "refreshKept");
  exports.add<copyBatch>("operations", "copyRanges");
  exports.add<findBuiltin>("operations", "findBuiltin");
  exports.add<copyRange>("operations", "copy");
  exports.add<copyMore>("operations", "copyMore");
  exports.add<builtin>("operations", "builtin");
  exports.add<copyFromArray>("operations", "copyIn");
  exports.add<copyToArray>("operations", "copyOut");
  exports.add<launchPacket>("kernels", "launch");
}

}  // namespace uvec
