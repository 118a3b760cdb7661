// Copies between mirrors and users' own arrays. V8 owns those, so they are never pinned and never kept.
#include "common/executor.h"
#include "operations/operations.h"
#include "operations/staging.h"

namespace uvec {
namespace {

Status uploadSmall(Caller& caller, Gpu& gpu, Work& work, const std::byte* source) {
  if (const Status status = work.prepare(&gpu); status != Status::Done) return status;
  Lock siding;
  Stream& stream = work.copyStream(gpu, Direction::Up, siding);
  work.noteStart(&stream);
  const EventPtr event = stageUpload(stream, work.operands[0].address(), source, work.operands[0].range.size());
  work.noteCopy(work.operands[0], kHost, gpu.device, event);
  work.commit(event);
  caller.queued(gpu.device, event);
  return Status::Done;
}

}  // namespace

Status copyIn(Caller& caller, Operand target, const std::byte* source) {
  const size_t bytes = target.range.size();
  if (bytes == 0) return Status::Done;
  Gpu* gpu = nullptr;
  if (target.device != kHost && !(gpu = caller.use(target.device))) return Status::Busy;
  Work work(caller, {target});
  if (gpu && bytes <= kStagingChunk) return uploadSmall(caller, *gpu, work, source);

  if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
  const uint64_t address = work.operands[0].address();
  if (!gpu) {
    runOnHost(caller, work, bytes, false, [=] { moveBytes(toPointer(address), source, bytes); });
    return Status::Done;
  }
  work.unlock();
  work.noteStart();
  bool begun = false;
  try {
    uploadNow(*gpu, address, source, bytes, begun);
  } catch (...) {
    if (begun) Work(caller, {target}).spoil();
    throw;
  }
  work.noteCopy(target, kHost, gpu->device, nullptr);
  Work done(caller, {target});
  gpu->check(cu::kSuccess, "a copy");  // or the mirror has been dropped meanwhile
  done.commit(nullptr);
  return Status::Done;
}

Status copyOut(Caller& caller, std::byte* target, Operand source) {
  const size_t bytes = source.range.size();
  if (bytes == 0) return Status::Done;
  Work work(caller, {std::move(source)});
  if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
  work.unlock();
  const Operand& ready = work.operands[0];
  if (Gpu* gpu = ready.mirror.allocation->memory().gpu) {
    work.noteStart();
    downloadNow(*gpu, target, ready.address(), bytes);
    work.noteCopy(ready, gpu->device, kHost, nullptr);
  } else {
    moveBytes(target, toPointer(ready.address()), bytes);
  }
  return Status::Done;
}

}  // namespace uvec
