// Setting every element of a range to one value.
#include <algorithm>
#include <cstring>

#include "device/module.h"
#include "kernels/params.h"
#include "memory/scratch.h"
#include "operations/builtin.h"
#include "operations/copy_probe.h"
#include "operations/operations.h"
#include "operations/staging.h"
#include "platform/error.h"

namespace uvec {
namespace {

FillParams fillParams(const Operand& target, std::span<const std::byte> element) {
  FillParams params{target.address(), target.range.size(), {}};
  auto* pattern = reinterpret_cast<std::byte*>(params.pattern);
  for (size_t index = 0; index < 16; ++index) pattern[(params.target + index) % 16] = element[index % element.size()];
  return params;
}

bool fitsPattern(std::span<const std::byte> element) { return 16 % element.size() == 0; }

// An element that fits no pattern has to be in the device's memory, for uvec_repeat to read.
void launchRepeat(Stream& stream, RepeatParams params) {
  launch(stream, stream.gpu.core->function("uvec_repeat"), stridingGrid(stream.gpu, params.bytes / 4), &params);
}

Status repeatOnHost(Caller& caller, Work& work, std::span<const std::byte> element, bool background) {
  if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
  const uint64_t address = work.operands[0].address(), bytes = work.operands[0].range.size();
  runOnHost(caller, work, bytes, background, [address, bytes, kept = std::vector(element.begin(), element.end())] {
    const RepeatParams params{address, bytes, toAddress(kept.data()), kept.size()};
    HostKernel::find("uvec_repeat")->run(&params);
  });
  return Status::Done;
}

// Without pinned memory the element's upload would block this thread, so a job makes it, and then repeats it.
Status repeatFromJob(Caller& caller, Work& work, Gpu& gpu, std::span<const std::byte> element) {
  if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
  if (!passesCopyProbe(caller, work.operands[0])) return Status::Busy;
  const uint64_t address = work.operands[0].address(), bytes = work.operands[0].range.size(), size = element.size();
  const EventPtr job = Event::ofJob(Pool::Staging, [=, &gpu, kept = std::vector(element.begin(), element.end())] {
    copyWithRetries(&gpu, address, nullptr, toAddress(kept.data()), size);
    Caller own;
    Stream& stream = own.stream(gpu);
    launchRepeat(stream, {address + size, bytes - size, address, size});
    waitFor(stream.record());
    gpu.check(cu::kSuccess, "a fill");
  });
  work.commit(job);
  caller.queued(gpu.device, job);
  return Status::Done;
}

Status repeatOnGpu(Caller& caller, Work& work, std::span<const std::byte> element) {
  const Operand& target = work.operands[0];
  Status status;
  Stream* stream = work.prepareOnStream(target.device, status);
  if (!stream) return status;
  const uint64_t bytes = target.range.size();
  if (MemoryPtr staging = pinnedStaging(stream->gpu, element.size()); !staging) {
    return repeatFromJob(caller, work, stream->gpu, element);
  } else if (bytes == element.size()) {
    stageUpload(*stream, std::move(staging), target.address(), element.data(), bytes);
  } else {
    const Scratch scratch(caller, *stream, element.size());
    if (!scratch) return Status::Busy;
    stageUpload(*stream, std::move(staging), scratch.address(), element.data(), element.size());
    launchRepeat(*stream, {target.address(), bytes, scratch.address(), element.size()});
  }
  work.commit(stream->record());
  return Status::Done;
}

}  // namespace

Status fill(Caller& caller, Operand target, std::span<const std::byte> element, bool background) {
  if (element.empty() || element.size() > kStagingChunk) fail("ARGUMENT", "an element of ", element.size(), " bytes.");
  if (target.range.empty()) return Status::Done;
  if (std::ranges::count(element, element[0]) == std::ssize(element)) element = element.first(1);
  const BuiltinCall call{target.device, "uvec_fill", target.range.size(), background};
  Work work(caller, {std::move(target)});
  if (!fitsPattern(element)) {
    return call.device == kHost ? repeatOnHost(caller, work, element, background) : repeatOnGpu(caller, work, element);
  }
  return runBuiltin(caller, work, call, [&](const std::vector<Operand>& ready) {
    const FillParams params = fillParams(ready[0], element);
    return std::vector{BuiltinLaunch("uvec_fill", params.bytes / 16, &params)};
  });
}

}  // namespace uvec
