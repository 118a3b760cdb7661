// Copies between mirrors, of one vector or of two.
#include "operations/device_copy.h"
#include "operations/operations.h"
#include "platform/error.h"
#include "platform/executor.h"

namespace uvec {
namespace {

Status copyWithinGpu(Work& work, Backlog backlog) {
  const Operand &target = work.operands[0], &source = work.operands[1];
  if (target.vector == source.vector && target.range.overlaps(source.range))
    fail("ARGUMENT", "a GPU cannot copy between ranges that overlap.");
  Status status;
  Stream* stream = work.prepareOnStream(target.device, status, backlog);
  if (!stream) return status;
  Gpu& gpu = stream->gpu;
  gpu.check(gpu.driver.MemcpyDtoDAsync(target.address(), source.address(), target.range.size(), stream->handle),
            "a copy");
  work.commit(stream->record());
  return Status::Done;
}

}  // namespace

Status copy(Caller& caller, Operand target, Operand source, bool isJob, Backlog backlog) {
  const size_t bytes = target.range.size();
  if (bytes != source.range.size()) fail("LENGTH", "cannot copy ", source.range.size(), " bytes into ", bytes, ".");
  if (bytes == 0) return Status::Done;
  Work work(caller, {target, source});
  if (target.device != source.device) return copyBetweenDevices(caller, work);
  if (target.device != kHost) return copyWithinGpu(work, backlog);

  if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
  const uint64_t to = work.operands[0].address(), from = work.operands[1].address();
  runOnHost(caller, work, isJob, [=] { moveBytes(toPointer(to), toPointer(from), bytes); });
  return Status::Done;
}

}  // namespace uvec
