// Setting every element of a range to one value.
#include <algorithm>
#include <cstring>

#include "kernels/core_host.h"
#include "memory/scratch.h"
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

Status fillOnHost(Caller& caller, Work& work, std::span<const std::byte> element, bool background) {
  if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
  const Operand& target = work.operands[0];
  const uint64_t address = target.address(), bytes = target.range.size();
  if (fitsPattern(element)) {
    runOnHost(caller, work, bytes, background, [params = fillParams(target, element)] { hostKernel(params); });
  } else {
    runOnHost(caller, work, bytes, background, [address, bytes, kept = std::vector(element.begin(), element.end())] {
      hostKernel(RepeatParams{address, bytes, toAddress(kept.data()), kept.size()});
    });
  }
  return Status::Done;
}

// Without pinned memory the element's upload would block this thread, so a job makes it, and then repeats it.
Status fillFromJob(Caller& caller, Work& work, Gpu& gpu, std::span<const std::byte> element) {
  if (const Status status = work.prepare(nullptr); status != Status::Done) return status;
  if (!passesCopyProbe(caller, work.operands[0])) return Status::Busy;
  const uint64_t address = work.operands[0].address(), bytes = work.operands[0].range.size(), size = element.size();
  const EventPtr job = Event::ofJob(Pool::Staging, [=, &gpu, kept = std::vector(element.begin(), element.end())] {
    copyWithRetries(&gpu, address, nullptr, toAddress(kept.data()), size);
    Caller own;
    Stream& stream = own.stream(gpu);
    launch(stream, Builtin::Repeat, bytes / 4, RepeatParams{address + size, bytes - size, address, size});
    waitFor(stream.record());
    gpu.check(cu::kSuccess, "a fill");
  });
  work.commit(job);
  caller.queued(gpu.device, job);
  return Status::Done;
}

Status fillOnGpu(Caller& caller, Work& work, std::span<const std::byte> element) {
  const Operand& target = work.operands[0];
  Status status;
  Stream* stream = work.prepareOnStream(target.device, status);
  if (!stream) return status;
  const uint64_t bytes = target.range.size();
  if (fitsPattern(element)) {
    launch(*stream, Builtin::Fill, bytes / 16, fillParams(target, element));
  } else if (MemoryPtr staging = pinnedStaging(stream->gpu, element.size()); !staging) {
    return fillFromJob(caller, work, stream->gpu, element);
  } else if (bytes == element.size()) {
    stageUpload(*stream, std::move(staging), target.address(), element.data(), bytes);
  } else {
    const Scratch scratch(caller, *stream, element.size());
    if (!scratch) return Status::Busy;
    stageUpload(*stream, std::move(staging), scratch.address(), element.data(), element.size());
    launch(*stream, Builtin::Repeat, bytes / 4,
           RepeatParams{target.address(), bytes, scratch.address(), element.size()});
  }
  work.commit(stream->record());
  return Status::Done;
}

}  // namespace

Status fill(Caller& caller, Operand target, std::span<const std::byte> element, bool background) {
  if (element.empty() || element.size() > kStagingChunk) fail("ARGUMENT", "an element of ", element.size(), " bytes.");
  if (target.range.empty()) return Status::Done;
  if (std::ranges::count(element, element[0]) == std::ssize(element)) element = element.first(1);
  const int device = target.device;
  Work work(caller, {std::move(target)});
  return device == kHost ? fillOnHost(caller, work, element, background) : fillOnGpu(caller, work, element);
}

}  // namespace uvec
