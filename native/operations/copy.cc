// Copies between mirrors, of one vector or of two.
#include "memory/scratch.h"
#include "operations/device_copy.h"
#include "operations/operations.h"
#include "platform/error.h"
#include "platform/executor.h"

namespace uvec {
namespace {

Status copyWithinGpu(Caller& caller, Work& work, Backlog backlog) {
  const Operand &target = work.operands[0], &source = work.operands[1];
  Status status;
  Stream* stream = work.prepareOnStream(target.device, status, backlog);
  if (!stream) return status;
  const size_t bytes = target.range.size();
  const auto queue = [&](uint64_t to, uint64_t from) {
    stream->gpu.check(stream->gpu.driver.MemcpyDtoDAsync(to, from, bytes, stream->handle), "a copy");
  };
  if (target.vector == source.vector && target.range.overlaps(source.range)) {
    const Scratch scratch(caller, *stream, bytes);
    if (!scratch) return Status::Busy;
    queue(scratch.address(), source.address());
    queue(target.address(), scratch.address());
  } else {
    queue(target.address(), source.address());
  }
  work.commit(stream->record());
  return Status::Done;
}

}  // namespace

Status copy(Caller& caller, Operand target, Operand source, bool background, Backlog backlog) {
  const size_t bytes = target.range.size();
  if (bytes != source.range.size()) fail("LENGTH", "cannot copy ", source.range.size(), " bytes into ", bytes, ".");
  if (bytes == 0) return Status::Done;
  Work work(caller, {target, source});
  if (target.device != source.device) return copyBetweenDevices(caller, work);
  if (target.device != kHost) return copyWithinGpu(caller, work, backlog);

  if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
  const uint64_t to = work.operands[0].address(), from = work.operands[1].address();
  runOnHost(caller, work, bytes, background, [=] { moveBytes(toPointer(to), toPointer(from), bytes); });
  return Status::Done;
}

}  // namespace uvec
