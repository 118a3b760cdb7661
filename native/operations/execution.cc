// Running code on vectors: other people's, users' kernels, and our own on the host.
#include <cstring>

#include "operations/old_bytes.h"
#include "operations/operations.h"
#include "platform/error.h"
#include "residency/guard_copies.h"

namespace uvec {

namespace {

// A collision only makes an event cover more work than it needs to.
uint64_t hashOf(const std::vector<Operand>& operands) {
  uint64_t hash = 0;
  for (const Operand& operand : operands) {
    for (const size_t part :
         {operand.vector->id, operand.range.begin, operand.range.end, size_t{operand.mode == Mode::Read}}) {
      hash = (hash ^ part) * 0x9e3779b97f4a7c15 + 1;
    }
  }
  return hash;
}

}  // namespace

Status openOperands(Caller& caller, int device, std::vector<Operand> operands, bool onStream, bool showsOldBytes) {
  Work work(caller, std::move(operands));
  work.runsUsersCode = true;
  Status status = Status::Done;
  Stream* stream = nullptr;
  if (onStream) {
    stream = work.prepareOnStream(device, status);
  } else {
    status = work.prepare(nullptr);
  }
  if (status == Status::Done && !showsOldBytes) status = clearOldBytes(caller, work, stream);
  if (status != Status::Done) return status;
  if (checking() && device == kHost) {
    for (const Operand& operand : work.operands)
      takeGuardCopy(*operand.vector, operand.range);  // the commit drops the copy of what is written
  }
  work.commit(nullptr);
  return status;
}

Status launchKernel(Caller& caller, const Kernel& kernel, const LaunchShape& shape, std::span<std::byte> arguments,
                    std::vector<Operand> operands) {
  const uint64_t hash = caller.collectsActivities ? 0 : hashOf(operands);
  Work work(caller, std::move(operands));
  work.runsUsersCode = true;
  Status status;
  Stream* stream = work.prepareOnStream(kernel.gpu->device, status, Backlog::Await, hash);
  if (!stream) return status;
  for (const Operand& operand : work.operands) {
    const uint64_t address = operand.address();
    if (operand.argumentOffset + sizeof address > arguments.size()) fail("ARGUMENT", "an argument is out of place.");
    std::memcpy(&arguments[operand.argumentOffset], &address, sizeof address);
  }
  clearOldBytes(caller, work, stream);
  work.unlock();  // threads that launch on other parts of the vectors need not wait for the driver
  launch(*stream, kernel, shape, arguments);
  const bool repeats = hash != 0 && std::exchange(stream->lastOperands, hash) == hash && !stream->isLent;
  work.commitLater(repeats ? stream->recordDeferred() : stream->record());
  return Status::Done;
}

EventPtr runOnHost(Caller& caller, Work& work, size_t bytes, bool background, std::function<void()> body) {
  if (background && bytes > 256 * KiB) {
    const EventPtr job = Event::ofJob(Pool::Compute, std::move(body));
    caller.queued(kHost, job);
    work.commit(job);
    return job;
  }
  work.commit(nullptr);
  work.unlock();
  body();
  return nullptr;
}

}  // namespace uvec
