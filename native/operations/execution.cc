// Readying vectors for code that is not ours, and running our own on the host.
#include "operations/old_bytes.h"
#include "operations/operations.h"
#include "platform/process.h"
#include "residency/guard_copies.h"

namespace uvec {

void takeGuardCopies(Work& work) {
  for (const Operand& operand : work.operands) takeGuardCopy(*operand.vector, operand.range);
}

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
  if (checking() && device == kHost) takeGuardCopies(work);  // the commit drops the copy of what is written
  work.commit(nullptr);
  return status;
}

EventPtr startJob(Caller& caller, Work& work, std::function<void()> body, Pool pool) {
  const EventPtr job = Event::ofJob(pool, std::move(body));
  caller.queued(kHost, job);
  work.commit(job);
  return job;
}

void runOnHost(Caller& caller, Work& work, bool isJob, std::function<void()> body) {
  if (isJob) {
    startJob(caller, work, std::move(body));
    return;
  }
  work.commit(nullptr);
  work.unlock();
  body();
}

}  // namespace uvec
