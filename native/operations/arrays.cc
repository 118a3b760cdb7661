// Copies between mirrors and users' own arrays. V8 owns those, so they are never pinned and never kept.
#include "operations/operations.h"
#include "operations/staging.h"
#include "platform/executor.h"

namespace uvec {
namespace {

Status uploadSmall(Caller& caller, Gpu& gpu, Work& work, MemoryPtr staging, const std::byte* source) {
  if (const Status status = work.prepare(&gpu); status != Status::Done) return status;
  const Operand& target = work.operands[0];
  Lock streamLock;
  Stream& stream = work.copyStream(gpu, Direction::Up, streamLock);
  work.noteStart(&stream);
  const EventPtr event = stageUpload(stream, std::move(staging), target.address(), source, target.range.size());
  work.noteCopy(target, kHost, gpu.device, event);
  work.commit(event);
  caller.queued(gpu.device, event);
  return Status::Done;
}

// A job uploads a copy of the array, because no memory can be pinned and the caller must not block.
void uploadFromJob(Caller& caller, Gpu& gpu, Work& work, const std::byte* source) {
  const Operand& target = work.operands[0];
  work.noteStart();
  const EventPtr job = Event::ofJob(
      Pool::Staging, [&gpu, address = target.address(), kept = std::vector(source, source + target.range.size())] {
        copyNow(&gpu, address, nullptr, toAddress(kept.data()), kept.size(), kCopyAttempts);
      });
  work.noteCopy(target, kHost, gpu.device, job);
  work.commit(job);
  caller.queued(gpu.device, job);
}

// After a staged copy has failed or timed out, some of its chunks may still be on their way.
void outlastCopies(const Operand& operand, Gpu& gpu, Direction direction) {
  if (const EventPtr last = gpu.streams().copies(direction).last()) operand.mirror.allocation->outlast(last);
}

}  // namespace

Status copyIn(Caller& caller, Operand target, const std::byte* source, Deadline deadline) {
  const size_t bytes = target.range.size();
  if (bytes == 0) return Status::Done;
  Gpu* gpu = nullptr;
  if (target.device != kHost && !(gpu = caller.use(target.device))) return Status::Busy;
  const bool isSmall = gpu && bytes <= kStagingChunk;
  MemoryPtr staging = isSmall ? pinnedStaging(*gpu, bytes) : nullptr;
  Work work(caller, {target});
  if (staging) return uploadSmall(caller, *gpu, work, std::move(staging), source);
  if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
  if (isSmall && deadline) {
    if (!passesCopyProbe(caller, work.operands[0])) return Status::Busy;
    uploadFromJob(caller, *gpu, work, source);
    return Status::Done;
  }
  const uint64_t address = work.operands[0].address();
  if (!gpu) {
    runOnHost(caller, work, false, [=] { moveBytes(toPointer(address), source, bytes); });
    return Status::Done;
  }
  work.unlock();
  work.noteStart();
  bool begun = false;
  try {
    uploadNow(*gpu, address, source, bytes, begun, deadline);
  } catch (...) {
    outlastCopies(work.operands[0], *gpu, Direction::Up);
    if (begun) Work(caller, {target}).spoil();
    throw;
  }
  work.noteCopy(target, kHost, gpu->device, nullptr);
  Work done(caller, {target});
  gpu->check(cu::kSuccess, "a copy");  // or the mirror has been dropped meanwhile
  done.commit(nullptr);
  return Status::Done;
}

Status copyOut(Caller& caller, std::byte* target, Operand source, Deadline deadline) {
  const size_t bytes = source.range.size();
  if (bytes == 0) return Status::Done;
  Work work(caller, {std::move(source)});
  if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
  work.unlock();
  const Operand& ready = work.operands[0];
  if (Gpu* gpu = ready.mirror.allocation->memory().gpu) {
    work.noteStart();
    try {
      downloadNow(*gpu, target, ready.address(), bytes, deadline);
    } catch (...) {
      outlastCopies(ready, *gpu, Direction::Down);
      throw;
    }
    work.noteCopy(ready, gpu->device, kHost, nullptr);
  } else {
    moveBytes(target, toPointer(ready.address()), bytes);
  }
  return Status::Done;
}

}  // namespace uvec
