// Comparing and hashing, where the data is.
#include "kernels/core_host.h"
#include "operations/operations.h"
#include "platform/error.h"

namespace uvec {

Status digest(Caller& caller, int device, std::vector<Operand> operands, bool background) {
  const size_t count = operands.size();
  if (count < 2 || count > 3 || operands[1].range.size() != operands.back().range.size() ||
      operands[0].range.begin != 0 || operands[0].range.size() < 8) {
    fail("ARGUMENT", "a digest takes a result, and one or two ranges of one size.");
  }
  Work work(caller, std::move(operands));
  Status status = Status::Done;
  Stream* stream = device == kHost ? nullptr : work.prepareOnStream(device, status);
  if (device == kHost) status = work.prepare(nullptr);
  if (status != Status::Done) return status;

  const auto& ready = work.operands;
  const size_t resultBytes = ready[0].range.size();
  const DigestParams params{ready[1].address(), count == 3 ? ready[2].address() : 0, ready[1].range.size(),
                            ready[0].address(), resultBytes > 16 ? resultBytes - 16 : 0};
  if (stream) {
    launch(*stream, Builtin::Digest, params.bytes / 8, params);
    work.commit(stream->record());
  } else {
    runOnHost(caller, work, params.bytes, background, [params] { hostKernel(params); });
  }
  return Status::Done;
}

}  // namespace uvec
