#include "operations/builtin.h"

#include "device/module.h"
#include "kernels/params.h"
#include "operations/operations.h"
#include "platform/error.h"

namespace uvec {

BuiltinLaunch::BuiltinLaunch(std::string_view name, size_t count, std::span<const std::byte> bytes)
    : kernel(HostKernel::find(name)), threads(count) {
  if (!kernel) fail("ARGUMENT", "the built-in kernel ", name, " has no host implementation.");
  if (bytes.size() != kernel->paramBytes || bytes.size() > params.size()) {
    fail("ARGUMENT", name, " takes ", kernel->paramBytes, " bytes of parameters, and was given ", bytes.size(), ".");
  }
  std::ranges::copy(bytes, params.begin());
}

Status runBuiltin(Caller& caller, Work& work, const BuiltinCall& call, const BuiltinPlan& plan) {
  if (call.device == kHost) {
    if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
    runOnHost(caller, work, call.bytes, call.background, [launches = plan(work.operands)] {
      for (const BuiltinLaunch& each : launches) each.kernel->run(each.params.data());
    });
    return Status::Done;
  }
  Gpu* gpu = caller.find(call.device);
  const Module* module = gpu ? Module::with(call.module, caller, *gpu) : nullptr;
  if (!module) return Status::Busy;
  Status status;
  Stream* stream = work.prepareOnStream(call.device, status);
  if (!stream) return status;
  if (&stream->gpu != gpu) gpu->check(cu::kSuccess, "a launch");  // it has been lost and reset meanwhile
  auto launches = plan(work.operands);
  for (BuiltinLaunch& each : launches) {
    try {
      const LaunchShape shape = each.shape.value_or(stridingGrid(*gpu, each.threads));
      launch(*stream, module->function(each.kernel->name), shape, each.params.data());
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

Status runSimpleBuiltin(Caller& caller, std::string_view kernel, int device, std::vector<Operand> operands,
                        std::span<const std::byte> scalars, size_t bytesPerThread, bool background) {
  size_t largest = 0;
  for (const Operand& operand : operands) largest = std::max(largest, operand.range.size());
  Work work(caller, std::move(operands));
  return runBuiltin(caller, work, {device, kernel, largest, background}, [&](const std::vector<Operand>& ready) {
    std::vector<std::byte> params;
    const auto add = [&](std::span<const std::byte> bytes) { std::ranges::copy(bytes, std::back_inserter(params)); };
    for (const Operand& operand : ready) {
      const OperandSpan span{operand.address(), operand.range.size()};
      add(std::as_bytes(std::span(&span, 1)));
    }
    add(scalars);
    return std::vector{BuiltinLaunch(kernel, largest / std::max<size_t>(bytesPerThread, 1), params)};
  });
}

}  // namespace uvec
