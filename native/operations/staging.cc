#include "operations/staging.h"

#include <cstring>

#include "memory/retirement.h"
#include "platform/error.h"
#include "platform/executor.h"

namespace uvec {
namespace {

constexpr size_t kStagingThreads = 8;
// This many bytes go alone ahead of a large copy, to find out whether the GPU takes copies at all.
constexpr size_t kProbeBytes = 4 * KiB;

// The memory is pinned if the driver allows. Otherwise the driver copies from plain memory by itself, only more slowly.
std::pair<MemoryPtr, bool> stagingMemory(Gpu& gpu, size_t bytes) {
  MemoryPtr memory = allocateOnHost(bytes);
  Events none;  // a block of this size is pinned at once
  const bool pinned = memory->block->pin(gpu, none) == Pinning::Pinned;
  gpu.bind();
  return {std::move(memory), pinned};
}

void queueUpload(Stream& stream, const Memory& staging, uint64_t target, size_t bytes) {
  stream.gpu.check(stream.gpu.driver.MemcpyHtoDAsync(target, toPointer(staging.address), bytes, stream.handle),
                   "a copy");
}

void queueDownload(Stream& stream, const Memory& staging, uint64_t source, size_t bytes) {
  stream.gpu.check(stream.gpu.driver.MemcpyDtoHAsync(toPointer(staging.address), source, bytes, stream.handle),
                   "a copy");
}

EventPtr retireAfterQueued(Stream& stream, MemoryPtr staging) {
  const EventPtr event = stream.record();
  retire(kHost, std::move(staging), 0, {event});
  return event;
}

// Waits for the chunk that has just been queued through `staging`.
void finishChunk(Stream& stream, MemoryPtr& staging, ChunkWait wait) {
  const auto [deadline, queuedAt] = wait;
  Events chunk{stream.record()};
  ++blockingWaits();
  if (queuedAt) *queuedAt = Clock::now();
  const bool ended = waitFor(chunk, deadline ? *deadline - Clock::now() : Clock::duration::max());
  if (queuedAt) *queuedAt = Clock::time_point::max();
  if (!ended || (deadline && Clock::now() > *deadline)) {
    retire(kHost, std::move(staging), 0, std::move(chunk));
    fail("TIMEOUT", "a copy to or from ", deviceName(stream.gpu.device),
         " was still running at the timeout. Allow more time.");
  }
  stream.gpu.check(cu::kSuccess, "a copy");
}

void forEachChunk(Range range, const std::function<void(size_t offset, size_t bytes)>& body) {
  const auto copyChunk = [&](size_t index) {
    const size_t offset = range.begin + index * kStagingChunk;
    body(offset, std::min(kStagingChunk, range.end - offset));
  };
  parallelFor(divideUp(range.size(), kStagingChunk), kStagingThreads, copyChunk, Pool::Staging);
}

}  // namespace

MemoryPtr pinnedStaging(Gpu& gpu, size_t bytes) {
  auto [memory, pinned] = stagingMemory(gpu, bytes);
  return pinned ? std::move(memory) : nullptr;
}

EventPtr stageUpload(Stream& stream, MemoryPtr staging, uint64_t target, const std::byte* source, size_t bytes) {
  std::memcpy(toPointer(staging->address), source, bytes);
  queueUpload(stream, *staging, target, bytes);
  return retireAfterQueued(stream, std::move(staging));
}

EventPtr probeCopies(Gpu& gpu, uint64_t address, size_t bytes) {
  MemoryPtr staging = pinnedStaging(gpu, kProbeBytes);
  if (!staging) return nullptr;
  Stream& stream = gpu.streams().copies(Direction::Down);
  queueDownload(stream, *staging, address, std::min(bytes, kProbeBytes));
  return retireAfterQueued(stream, std::move(staging));
}

bool passesCopyProbe(Caller& caller, const Operand& onGpu) {
  EventPtr& probe = caller.copyProbes[onGpu.device];
  if (!probe) {
    const Range first = onGpu.parts()[0];
    Gpu* gpu = onGpu.mirror.allocation->memory().gpu;
    probe = Event::ofJob(Pool::Staging, [gpu, address = onGpu.mirror.address() + first.begin] {
      std::byte discarded;
      downloadNow(*gpu, &discarded, address, 1);
    });
    onGpu.vector->extents.update(first, [&](Range, Extent& extent) { extent.add({probe, onGpu.device, false}); });
    onGpu.vector->publish();
    addEvent(caller.blockers, probe);
    return false;
  }
  if (caller.blockOn(probe)) return false;
  if (const auto error = std::exchange(probe, nullptr)->error()) std::rethrow_exception(error);
  return true;
}

void uploadChunk(Gpu& gpu, uint64_t target, size_t bytes, const ChunkVisit& fill, ChunkWait wait) {
  MemoryPtr staging = stagingMemory(gpu, bytes).first;
  fill({toPointer(staging->address), bytes});
  Stream& stream = gpu.streams().copies(Direction::Up);
  queueUpload(stream, *staging, target, bytes);
  finishChunk(stream, staging, wait);
}

void downloadChunk(Gpu& gpu, uint64_t source, size_t bytes, const ChunkVisit& use, ChunkWait wait) {
  MemoryPtr staging = stagingMemory(gpu, bytes).first;
  Stream& stream = gpu.streams().copies(Direction::Down);
  queueDownload(stream, *staging, source, bytes);
  finishChunk(stream, staging, wait);
  use({toPointer(staging->address), bytes});
}

void uploadNow(Gpu& gpu, uint64_t target, const std::byte* source, size_t bytes, bool& begun, Deadline deadline) {
  const auto upload = [&](size_t offset, size_t size) {
    const auto fill = [&](std::span<std::byte> chunk) { std::memcpy(chunk.data(), source + offset, size); };
    uploadChunk(gpu, target + offset, size, fill, {deadline});
  };
  // A small part goes alone, so that a GPU which refuses copies leaves the target as it was.
  const size_t head = std::min(bytes, kProbeBytes);
  upload(0, head);
  begun = true;
  forEachChunk({head, bytes}, upload);
}

void downloadNow(Gpu& gpu, std::byte* target, uint64_t source, size_t bytes, Deadline deadline) {
  forEachChunk({0, bytes}, [&](size_t offset, size_t size) {
    const auto use = [&](std::span<std::byte> chunk) { std::memcpy(target + offset, chunk.data(), size); };
    downloadChunk(gpu, source + offset, size, use, {deadline});
  });
}

void copyNow(Gpu* into, uint64_t target, Gpu* outOf, uint64_t source, size_t bytes, int attempts) try {
  bool begun = false;
  if (!into) return downloadNow(*outOf, toPointer(target), source, bytes);
  if (!outOf) return uploadNow(*into, target, toPointer(source), bytes, begun);
  forEachChunk({0, bytes}, [&](size_t offset, size_t size) {
    const MemoryPtr between = allocateOnHost(size);
    copyNow(nullptr, between->address, outOf, source + offset, size);
    copyNow(into, target + offset, nullptr, between->address, size);
  });
} catch (const Error& error) {
  if (attempts == 1 || std::string_view(error.code) != "DRIVER") throw;
  copyNow(into, target, outOf, source, bytes, attempts - 1);
}

}  // namespace uvec
