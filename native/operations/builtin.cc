#include "operations/builtin.h"

#include "device/module.h"
#include "kernels/params.h"
#include "operations/operations.h"
#include "platform/error.h"

namespace uvec {
namespace {

// For prepared operands. Gives the size of the largest.
size_t writeSpans(const std::vector<Operand>& operands, std::vector<BuiltinLaunch>& launches) {
  size_t largest = 0;
  for (size_t index = 0; index < operands.size(); ++index) {
    const OperandSpan span{operands[index].address(), operands[index].range.size()};
    for (BuiltinLaunch& each : launches) std::memcpy(&each.params[index * sizeof span], &span, sizeof span);
    largest = std::max<size_t>(largest, span.bytes);
  }
  return largest;
}

}  // namespace

LaunchShape BuiltinLaunch::shapeOn(const Gpu& gpu, size_t largestBytes) const {
  LaunchShape shape = stridingGrid(gpu, largestBytes / std::max<size_t>(bytesPerThread, 1));
  if (blocks > 0) shape.grid[0] = blocks;
  shape.sharedBytes = sharedBytes;
  return shape;
}

Status runBuiltin(Caller& caller, int device, std::vector<Operand> operands, std::vector<BuiltinLaunch> launches,
                  Schedule schedule) {
  Work work(caller, std::move(operands));
  Gpu* gpu = device == kHost ? nullptr : caller.find(device);
  if (device != kHost && !gpu) return Status::Busy;
  if (!gpu || (schedule == Schedule::Inline && gpu->runsOnHost)) {
    if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
    const size_t bytes = writeSpans(work.operands, launches);
    runOnHost(caller, work, bytes, schedule == Schedule::Background, [all = std::move(launches)] {
      for (const BuiltinLaunch& each : all) each.kernel->run(each.params.data());
    });
    return Status::Done;
  }
  const Module* module = Module::with(launches.at(0).kernel->name, caller, *gpu);
  if (!module) return Status::Busy;
  Status status;
  Stream* stream = work.prepareOnStream(device, status);
  if (!stream) return status;
  if (&stream->gpu != gpu) gpu->check(cu::kSuccess, "a launch");  // it has been lost and reset meanwhile
  const size_t bytes = writeSpans(work.operands, launches);
  for (BuiltinLaunch& each : launches) {
    try {
      launch(*stream, module->function(each.kernel->name), each.shapeOn(*gpu, bytes), each.params.data());
    } catch (const Error&) {
      if (&each == &launches.front()) throw;
      work.spoil();
      work.addUses(stream->record());
      throw;
    }
  }
  work.commit(stream->record());
  return Status::Done;
}

}  // namespace uvec
