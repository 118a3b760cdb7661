// Copies between mirrors, of one vector or of two.
#include "common/error.h"
#include "common/executor.h"
#include "memory/scratch.h"
#include "operations/gather.h"
#include "operations/operations.h"
#include "operations/staging.h"

namespace uvec {
namespace {

// Queues copies between two devices. The operands are the target and the source, with parts of the same sizes.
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
    Operand &target = work_.operands[0], &source = work_.operands[1];
    Lock siding;
    if (auto gather = Gather::plan(*gpu_, target, source)) {
      return commit(gather->queue(work_.sidingStream(*gpu_, siding)));
    }
    Stream& stream = work_.copyStream(*gpu_, direction, siding);
    for (size_t index = 0; index < target.parts().size(); ++index) {
      const cu::Result result = queue(stream, partAt(index));
      if (result == cu::kSuccess) continue;
      if (index > 0) {  // those that were accepted run all the same
        target.only = source.only = target.only.first(index);
        commit(stream.record());
      }
      gpu_->check(result, "a copy");
    }
    commit(stream.record());
  }

  struct Part {
    uint64_t to, from, bytes;
  };

  Part partAt(size_t index) const {
    const Operand &target = work_.operands[0], &source = work_.operands[1];
    const Range part = target.parts()[index];
    const size_t offset = part.begin - target.range.begin;
    return {target.address() + offset, source.address() + offset, part.size()};
  }

  cu::Result queue(Stream& stream, Part part) {
    const Operand &target = work_.operands[0], &source = work_.operands[1];
    const cu::Driver& driver = gpu_->driver;
    const auto [to, from, bytes] = part;
    if (source.device == kHost) return driver.MemcpyHtoDAsync(to, toPointer(from), bytes, stream.handle);
    if (target.device == kHost) return driver.MemcpyDtoHAsync(toPointer(to), from, bytes, stream.handle);
    const cu::Context peer = target.mirror.allocation->memory().gpu->context;
    return driver.MemcpyPeerAsync(to, peer, from, gpu_->context, bytes, stream.handle);
  }

  // For host memory that cannot be pinned, and between a real GPU and an emulated one.
  Status runStaged() {
    if (const Status status = work_.prepare(nullptr); status != Status::Done) return status;
    std::vector<Part> copies;
    for (size_t index = 0; index < work_.operands[0].parts().size(); ++index) copies.push_back(partAt(index));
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
    if (const Operand& target = work_.operands[0]; target.mode == Mode::Refresh) {
      Transfers& transfers = target.vector->extras().transfers;
      auto& tally = target.device == kHost ? transfers.toHost : transfers.toDevice;
      tally.count += target.parts().size();
      for (const Range part : target.parts()) tally.bytes += part.size();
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

Status refresh(Caller& caller, const VectorPtr& vector, int target, int source, Ranges ranges) {
  for (size_t index = 0; index < ranges.size(); ++index) {
    const bool inOrder =
        ranges[index].begin < ranges[index].end && (index == 0 || ranges[index - 1].end <= ranges[index].begin);
    if (!inOrder) fail("ARGUMENT", "the ranges of a refresh are empty or out of order.");
  }
  Status status = Status::Done;
  while (!ranges.empty() && target != source && status == Status::Done) {
    const Ranges some = ranges.first(std::min(ranges.size(), Gather::kMostRanges));
    const Range hull{some.front().begin, some.back().end};
    Work work(caller, {{vector, hull, target, Mode::Refresh, some}, {vector, hull, source, Mode::Read, some}});
    status = Crossing(caller, work).run();
    ranges = ranges.subspan(some.size());
  }
  return status;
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
