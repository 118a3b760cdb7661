// Copies between mirrors, of one vector or of two.
#include "common/error.h"
#include "common/executor.h"
#include "memory/scratch.h"
#include "operations/operations.h"
#include "operations/staging.h"

namespace uvec {
namespace {

// Queues copies between two devices. The operands come in pairs: a target, then its source.
class Crossing {
 public:
  Crossing(Caller& caller, Work& work) : caller_(caller), work_(work) {}

  Status run() {
    const int to = work_.operands[0].device, from = work_.operands[1].device;
    // The source's GPU does the work if there is one, so the copy fails if that GPU is lost first.
    if (to != kHost && !(gpu_ = caller_.use(to))) return Status::Busy;
    if (from != kHost && !(gpu_ = caller_.use(from))) return Status::Busy;
    if (to != kHost && from != kHost && isEmulated(to) != isEmulated(from)) return runStaged();

    const Status status = work_.prepare(gpu_);
    if (status == Status::Stale) return status;
    // Also while blocked, so that pinning overlaps the wait.
    const Operand& hostSide = work_.operands[from == kHost];
    if (hostSide.device == kHost && hostSide.mirror.allocation) {
      const auto pinning = hostSide.mirror.allocation->memory().block->pin(*gpu_, caller_.blockers);
      if (pinning == HostBlock::Pinning::Busy) return Status::Busy;
      if (pinning == HostBlock::Pinning::Refused) return runStaged();
    }
    if (status == Status::Done) runDirect(from == kHost ? Direction::Up : Direction::Down);
    return status;
  }

 private:
  void runDirect(Direction direction) {
    Lock siding;
    Stream& stream = work_.copyStream(*gpu_, direction, siding);
    for (size_t index = 0; index < work_.operands.size(); index += 2) {
      const cu::Result result = queue(stream, work_.operands[index], work_.operands[index + 1]);
      if (result == cu::kSuccess) continue;
      work_.operands.erase(work_.operands.begin() + index, work_.operands.end());
      if (index > 0) commit(stream.record());  // those that were accepted run all the same
      gpu_->check(result, "a copy");
    }
    commit(stream.record());
  }

  cu::Result queue(Stream& stream, const Operand& target, const Operand& source) {
    const cu::Driver& driver = gpu_->driver;
    const uint64_t to = target.address(), from = source.address(), bytes = target.range.size();
    if (source.device == kHost) return driver.MemcpyHtoDAsync(to, toPointer(from), bytes, stream.handle);
    if (target.device == kHost) return driver.MemcpyDtoHAsync(toPointer(to), from, bytes, stream.handle);
    const cu::Context peer = target.mirror.allocation->memory().gpu->context;
    return driver.MemcpyPeerAsync(to, peer, from, gpu_->context, bytes, stream.handle);
  }

  // For host memory that cannot be pinned, and between a real GPU and an emulated one.
  Status runStaged() {
    if (const Status status = work_.prepare(nullptr); status != Status::Done) return status;
    std::vector<std::array<uint64_t, 3>> copies;
    for (size_t index = 0; index < work_.operands.size(); index += 2) {
      const Operand& target = work_.operands[index];
      copies.push_back({target.address(), work_.operands[index + 1].address(), target.range.size()});
    }
    Gpu* into = work_.operands[0].mirror.allocation->memory().gpu;
    Gpu* outOf = work_.operands[1].mirror.allocation->memory().gpu;
    // A small part goes at once, so that a GPU which refuses copies tells this caller, and nothing has changed.
    auto& [firstTarget, firstSource, firstBytes] = copies[0];
    const size_t head = std::min<size_t>(firstBytes, kStagingProbe);
    copyNow(into, firstTarget, outOf, firstSource, head);
    copies[0] = {firstTarget + head, firstSource + head, firstBytes - head};
    if (firstBytes == 0) copies.erase(copies.begin());
    commit(Event::ofJob(Event::Kind::Work, [into, outOf, copies] {
      for (const auto& [to, from, bytes] : copies) copyNow(into, to, outOf, from, bytes);
    }));
    return Status::Done;
  }

  void commit(const EventPtr& event) {
    work_.commit(event);
    for (const Operand& operand : work_.operands) {
      if (operand.mode != Mode::Refresh) continue;
      auto& tally = operand.device == kHost ? operand.vector->transfers.toHost : operand.vector->transfers.toDevice;
      ++tally.count;
      tally.bytes += operand.range.size();
    }
    caller_.queued(work_.operands[0].device, event);
    caller_.queued(gpu_->device, event);
  }

  Caller& caller_;
  Work& work_;
  Gpu* gpu_ = nullptr;
};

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

Status refresh(Caller& caller, const VectorPtr& vector, int target, int source, std::span<const Range> ranges) {
  std::vector<Operand> operands;
  for (const Range range : ranges) {
    if (range.empty()) continue;
    operands.push_back({vector, range, target, Mode::Refresh});
    operands.push_back({vector, range, source, Mode::Read});
  }
  if (operands.empty() || target == source) return Status::Done;
  Work work(caller, std::move(operands));
  return Crossing(caller, work).run();
}

Status copy(Caller& caller, Operand target, Operand source, bool background, Backlog backlog) {
  const size_t bytes = target.range.size();
  if (bytes != source.range.size()) fail("LENGTH", "cannot copy ", source.range.size(), " bytes into ", bytes, ".");
  if (bytes == 0) return Status::Done;
  Work work(caller, {target, source});
  if (target.device != source.device) return Crossing(caller, work).run();
  if (target.device != kHost) return copyWithinGpu(caller, work, backlog);

  if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
  const uint64_t to = work.operands[0].address(), from = work.operands[1].address();
  runOnHost(caller, work, bytes, background, [=] { moveBytes(toPointer(to), toPointer(from), bytes); });
  return Status::Done;
}

}  // namespace uvec
