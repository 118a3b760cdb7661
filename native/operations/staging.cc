#include "operations/staging.h"

#include <cstring>

#include "common/executor.h"
#include "memory/retirement.h"

namespace uvec {
namespace {

constexpr size_t kStagingThreads = 8;

void finish(Stream& stream) {
  waitFor(stream.record());
  stream.gpu.check(cu::kSuccess, "a copy");
}

MemoryPtr queueUpload(Stream& stream, uint64_t target, const std::byte* source, size_t bytes) {
  Gpu& gpu = stream.gpu;
  MemoryPtr staging = stagingMemory(gpu, bytes);
  std::memcpy(toPointer(staging->address), source, bytes);
  gpu.check(gpu.driver.MemcpyHtoDAsync(target, toPointer(staging->address), bytes, stream.handle), "a copy");
  return staging;
}

void forEachChunk(Range range, const std::function<void(size_t offset, size_t bytes)>& body) {
  parallelFor(divideUp(range.size(), kStagingChunk), kStagingThreads, [&](size_t index) {
    const size_t offset = range.begin + index * kStagingChunk;
    body(offset, std::min(kStagingChunk, range.end - offset));
  });
}

}  // namespace

MemoryPtr stagingMemory(Gpu& gpu, size_t bytes) {
  MemoryPtr memory = allocateOnHost(bytes);
  Events none;  // a block of this size is pinned at once
  memory->block->pin(gpu, none);
  gpu.bind();
  return memory;
}

EventPtr stageUpload(Stream& stream, uint64_t target, const std::byte* source, size_t bytes) {
  MemoryPtr staging = queueUpload(stream, target, source, bytes);
  const EventPtr event = stream.record();
  retire(kHost, std::move(staging), 0, {event});
  return event;
}

void uploadNow(Gpu& gpu, uint64_t target, const std::byte* source, size_t bytes, bool& begun) {
  Stream& stream = gpu.streams().copies(Direction::Up);
  const auto upload = [&](size_t offset, size_t size) {
    const MemoryPtr staging = queueUpload(stream, target + offset, source + offset, size);
    finish(stream);
  };
  // A small part goes alone, so that a GPU which refuses copies leaves the target as it was.
  const size_t head = std::min(bytes, kStagingProbe);
  upload(0, head);
  begun = true;
  forEachChunk({head, bytes}, upload);
}

void downloadNow(Gpu& gpu, std::byte* target, uint64_t source, size_t bytes) {
  Stream& stream = gpu.streams().copies(Direction::Down);
  forEachChunk({0, bytes}, [&](size_t offset, size_t size) {
    const MemoryPtr staging = stagingMemory(gpu, size);
    gpu.check(gpu.driver.MemcpyDtoHAsync(toPointer(staging->address), source + offset, size, stream.handle), "a copy");
    finish(stream);
    std::memcpy(target + offset, toPointer(staging->address), size);
  });
}

void copyNow(Gpu* into, uint64_t target, Gpu* outOf, uint64_t source, size_t bytes) {
  bool begun = false;
  if (!into) return downloadNow(*outOf, toPointer(target), source, bytes);
  if (!outOf) return uploadNow(*into, target, toPointer(source), bytes, begun);
  forEachChunk({0, bytes}, [&](size_t offset, size_t size) {
    const MemoryPtr between = allocateOnHost(size);
    copyNow(nullptr, between->address, outOf, source + offset, size);
    copyNow(into, target + offset, nullptr, between->address, size);
  });
}

}  // namespace uvec
