// Bindings for what is done to the contents of vectors.
#include "operations/operations.h"

#include "bindings/bind.h"

namespace uvec {
namespace {

Status openForUser(Session& session, DeviceNumber device, Numbers operands, size_t count, bool onStream) {
  return openOperands(session, device, toOperands(operands, count, device),
                      device >= kFirstCuda || (onStream && device != kHost));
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
void refreshKeepOn(Session& session, VectorPtr vector, size_t begin, size_t end) {
  refreshKeepOnCopy(session, vector, {begin, end});
}

// A later part of a copy in several comes with `part`. It is not held up by the stream's backlog, or a copy that has to
// start over after each wait would never end.
Status copyRange(Session& session, VectorPtr target, size_t targetBegin, DeviceNumber targetDevice, VectorPtr source,
                 size_t sourceBegin, DeviceNumber sourceDevice, size_t bytes, bool isJob, Napi::Value part) {
  const auto has = [&](const char* name) { return part.IsObject() && fromJavaScript<bool>(part.ToObject().Get(name)); };
  Operand from{source, {sourceBegin, sourceBegin + bytes}, sourceDevice, Mode::Read};
  from.acceptsPoison = has("acceptsPoison");
  const Mode mode = has("adds") ? Mode::Refresh : Mode::Overwrite;
  return copy(session, {target, {targetBegin, targetBegin + bytes}, targetDevice, mode}, std::move(from), isJob,
              part.IsObject() ? Backlog::Ignore : Backlog::Await);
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

}  // namespace

void exportOperations(Exports& exports) {
  exports.add<openForUser>("operations", "open");
  exports.add<probe>("operations", "probe");
  exports.add<fence>("operations", "fence");
  exports.add<refresh>("residency", "refresh");
  exports.add<refreshKeepOn>("residency", "refreshKeepOn");
  exports.add<copyRange>("operations", "copy");
  exports.add<copyFromArray>("operations", "copyIn");
  exports.add<copyToArray>("operations", "copyOut");
}

}  // namespace uvec
