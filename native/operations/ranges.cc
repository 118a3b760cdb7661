#include "operations/ranges.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "device/module.h"
#include "kernels/ranges_host.h"
#include "memory/scratch.h"
#include "operations/address_check.h"
#include "platform/error.h"
#include "platform/executor.h"

namespace uvec {
namespace {

enum RangeOperand {
  kVerdict,
  kPlans,
  kSourceBegins,
  kTargetBegins,
  kLengths,
  kRangeSource,
  kRangeTarget,
  kRangeOperands
};

bool hasVectors(const std::vector<Operand>& operands) { return operands.size() == kRangeOperands; }

void checkBatch(const std::vector<Operand>& operands, RangeBatch batch) {
  const auto isColumn = [&](const Operand& column) {
    const size_t width = column.range.size() / batch.count;
    return (width == 4 || width == 8) && column.range.size() == width * batch.count && column.range.begin % width == 0;
  };
  const bool sound = (hasVectors(operands) || (operands.size() == kRangeSource && !batch.checkOverlap)) &&
                     batch.count > 0 && batch.elementBytes > 0 && operands[kVerdict].range.begin == 0 &&
                     operands[kVerdict].range.size() == sizeof(RangeVerdict) &&
                     operands[kPlans].range.begin % 32 == 0 && operands[kPlans].range.size() >= 2 * sizeof(RangePlan) &&
                     std::all_of(&operands[kSourceBegins], &operands[kLengths] + 1, isColumn);
  if (!sound) fail("ARGUMENT", "a batch of ranges takes a verdict, plans, three columns, and two vectors or none.");
}

// Leaves `marks` and the list's size to the caller.
RangesParams rangesParams(const std::vector<Operand>& operands, RangeBatch batch) {
  const auto column = [&](size_t at) {
    return RangeColumn{operands[at].address(), operands[at].range.size() / batch.count};
  };
  const auto side = [&](size_t begins, size_t at) {
    if (!hasVectors(operands)) return RangeSide{column(begins), 0, 1, kMostRangeBytes};
    const Operand& vector = operands[at];
    return RangeSide{column(begins), vector.address(), batch.elementBytes, vector.range.size() / batch.elementBytes};
  };
  RangesParams params{};
  params.source = side(kSourceBegins, kRangeSource);
  params.target = side(kTargetBegins, kRangeTarget);
  params.lengths = column(kLengths);
  params.count = batch.count;
  params.elementBytes = batch.elementBytes;
  params.longest = kMostRangeBytes / batch.elementBytes;
  params.verdict = operands[kVerdict].address();
  const uint64_t plans = operands[kPlans].address();
  params.plan = plans + batch.earlierUses % 2 * sizeof(RangePlan);
  params.nextPlan = plans + (batch.earlierUses + 1) % 2 * sizeof(RangePlan);
  params.list = plans + 2 * sizeof(RangePlan);
  params.markWords = batch.checkOverlap ? divideUp(params.target.limit, 32) : 0;
  return params;
}

size_t markBytes(const RangesParams& params) { return roundUp(params.markWords * sizeof(u32), 256); }

// A source that overlaps the target is read from a snapshot, which follows the marks.
size_t snapshotBytes(const std::vector<Operand>& operands) {
  if (!hasVectors(operands)) return 0;
  const Operand &source = operands[kRangeSource], &target = operands[kRangeTarget];
  return source.vector == target.vector && source.range.overlaps(target.range) ? source.range.size() : 0;
}

// An upper bound, since only the descriptors on the device tell how much the batch moves.
size_t likelyBytes(const RangesParams& params) {
  return std::min<size_t>(params.target.limit * params.target.unit, GiB);
}

Status rangesOnHost(Caller& caller, const Gpu* owner, Work& work, RangeBatch batch, bool background) {
  if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
  RangesParams params = rangesParams(work.operands, batch);
  const size_t snapshot = snapshotBytes(work.operands);
  const std::shared_ptr<std::byte[]> scratch(new std::byte[markBytes(params) + snapshot]);
  const auto addressCheck = hasVectors(work.operands) ? nullptr : std::make_shared<AddressCheck>(owner, batch.count);
  const EventPtr job = runOnHost(caller, work, likelyBytes(params) + 16 * batch.count, background, [=]() mutable {
    if (addressCheck) addressCheck->confine(params);
    params.marks = toAddress(scratch.get());
    resetRanges(params);
    checkRanges(params);
    if (params.markWords > 0) markRanges(params);
    if (snapshot > 0) {
      const uint64_t original = std::exchange(params.source.base, params.marks + markBytes(params));
      moveBytes(toPointer(params.source.base), toPointer(original), snapshot);
    }
    moveRanges(params);
  });
  if (job && addressCheck) caller.queuedUnderLeases(job);
  return Status::Done;
}

// The list has room for all large ranges of a vector, unless their targets overlap. Nothing bounds those of a table of
// addresses, so a long one is followed by a pass that mends an overflow.
void sizeList(RangesParams& params, const std::vector<Operand>& operands) {
  params.listCapacity = (operands[kPlans].range.size() - 2 * sizeof(RangePlan)) / sizeof(ListedRange);
  const size_t share = params.target.limit * params.target.unit / std::max<size_t>(params.listCapacity, 1);
  params.listedAbove = hasVectors(operands) ? std::max(16 * KiB, share) : 64 * KiB;
}

Status rangesOnGpu(Caller& caller, int device, Work& work, RangeBatch batch) {
  Gpu* started = caller.use(device);
  const Module* module = started ? Module::with("uvec_ranges_copy", caller, *started) : nullptr;
  if (!module) return Status::Busy;
  Status status;
  Stream* stream = work.prepareOnStream(device, status);
  if (!stream) return status;
  Gpu& gpu = stream->gpu;

  RangesParams params = rangesParams(work.operands, batch);
  sizeList(params, work.operands);
  const size_t snapshot = batch.checkOnly ? 0 : snapshotBytes(work.operands);
  std::optional<Scratch> scratch;
  if (const size_t bytes = markBytes(params) + snapshot; bytes > 0) {
    if (!scratch.emplace(caller, *stream, bytes)) return Status::Busy;
    params.marks = scratch->address();
  }
  const auto start = [&](std::string_view name, size_t threads, size_t blocksPerMultiprocessor) {
    constexpr unsigned kBlock = 256;  // as in ranges.cu
    const size_t blocks = std::min(threads / kBlock + 1, gpu.multiprocessors * blocksPerMultiprocessor);
    launch(*stream, module->function(name), {{static_cast<unsigned>(blocks), 1, 1}, {kBlock, 1, 1}}, &params);
  };

  EventPtr checked;
  try {
    if (snapshot > 0) {
      const uint64_t original = std::exchange(params.source.base, params.marks + markBytes(params));
      gpu.check(gpu.driver.MemcpyDtoDAsync(params.source.base, original, snapshot, stream->handle), "a copy");
    }
    if (batch.earlierUses == 0 || params.markWords > 0) start("uvec_ranges_reset", params.markWords, 8);
    start("uvec_ranges_check", batch.count, 8);
    if (params.markWords > 0) start("uvec_ranges_mark", batch.count * 32, 8);
    checked = stream->record();
    if (batch.checkOnly) {
      work.commit(checked);
      return Status::Done;
    }
    if (!hasVectors(work.operands) && batch.count > params.listCapacity) start("uvec_ranges_relist", batch.count, 8);
    start("uvec_ranges_copy", batch.count + likelyBytes(params) / 128, 64);
  } catch (const Error&) {
    work.addUses(stream->record());  // what has been queued still uses the operands
    throw;
  }
  const EventPtr copied = stream->record();
  work.commit(checked, std::span(work.operands).first(1));
  work.commit(copied, std::span(work.operands).subspan(1));
  return Status::Done;
}

}  // namespace

Status copyRanges(Caller& caller, int device, std::vector<Operand> operands, RangeBatch batch, bool background) {
  checkBatch(operands, batch);
  const Gpu* gpu = device == kHost ? nullptr : caller.find(device);
  if (device != kHost && !gpu) return Status::Busy;
  Work work(caller, std::move(operands));
  const bool onHost = !gpu || (gpu->runsOnHost && !hasVectors(work.operands));
  if (onHost && batch.checkOnly) fail("ARGUMENT", "only a GPU checks a batch without copying it.");
  return onHost ? rangesOnHost(caller, gpu, work, batch, background) : rangesOnGpu(caller, device, work, batch);
}

}  // namespace uvec
