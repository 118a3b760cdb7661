#include "operations/builtin.h"

#include "device/module.h"
#include "kernels/params.h"
#include "operations/operations.h"
#include "platform/error.h"

namespace uvec {
namespace {

// For prepared operands. Gives the size of the largest part.
size_t writeSpans(const std::vector<Operand>& operands, std::vector<BuiltinLaunch>& launches) {
  size_t largest = 0;
  for (BuiltinLaunch& each : launches) {
    for (size_t index = 0; const auto& [operand, begin, bytes] : each.parts()) {
      const OperandSpan span{bytes > 0 ? operands[operand].address() + begin : 0, bytes};
      std::memcpy(&each.params[index++ * sizeof span], &span, sizeof span);
    }
    largest = std::max(largest, each.largestBytes());
  }
  return largest;
}

void spoilTargets(Work& work, std::span<const BuiltinLaunch> queued) {
  for (const BuiltinLaunch& each : queued) {
    for (const BuiltinLaunch::Part& part : each.parts().first(each.writtenParts)) {
      if (part.bytes > 0) work.spoil(work.operands[part.operand]);
    }
  }
}

}  // namespace

size_t BuiltinLaunch::largestBytes() const {
  size_t largest = 0;
  for (const Part& part : parts()) largest = std::max(largest, part.bytes);
  return largest;
}

LaunchShape BuiltinLaunch::shapeOn(const Gpu& gpu) const {
  LaunchShape shape = stridingGrid(gpu, largestBytes() / std::max<size_t>(bytesPerThread, 1));
  if (blocks > 0) shape.grid[0] = blocks;
  if (threads > 0) shape.block[0] = threads;
  shape.sharedBytes = sharedBytes;
  return shape;
}

cu::Function BuiltinLaunch::functionOn(Caller& caller, Gpu& gpu) const {
  const Module* module = Module::with(kernel->name, caller, gpu);
  return module ? module->function(kernel->name) : nullptr;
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
  std::vector<cu::Function> functions;
  for (const BuiltinLaunch& each : launches) functions.push_back(each.functionOn(caller, *gpu));
  if (std::ranges::count(functions, nullptr) > 0) return Status::Busy;
  Status status;
  Stream* stream = work.prepareOnStream(device, status);
  if (!stream) return status;
  if (&stream->gpu != gpu) gpu->check(cu::kSuccess, "a launch");  // it has been lost and reset meanwhile
  writeSpans(work.operands, launches);
  for (BuiltinLaunch& each : launches) {
    try {
      launch(*stream, functions[&each - launches.data()], each.shapeOn(*gpu), each.params.data());
    } catch (const Error&) {
      if (&each == &launches.front()) throw;
      spoilTargets(work, {launches.data(), &each});
      work.addUses(stream->record());
      throw;
    }
  }
  work.commit(stream->record());
  return Status::Done;
}

}  // namespace uvec
