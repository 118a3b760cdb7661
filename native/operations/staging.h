// Copies between a GPU and host memory that is not pinned, through pinned blocks.
#pragma once

#include "memory/memory.h"

namespace uvec {

// The most that crosses through one block.
constexpr size_t kStagingChunk = 2 * MiB;
// What goes alone ahead of a large copy, to find out whether the GPU takes copies at all.
constexpr size_t kStagingProbe = 4 * KiB;

// At most one chunk. If pinning is refused, the driver copies from plain memory by itself, only more slowly.
MemoryPtr stagingMemory(Gpu& gpu, size_t bytes);

// Queues the upload of at most one chunk. `source` may change as soon as this returns.
EventPtr stageUpload(Stream& stream, uint64_t target, const std::byte* source, size_t bytes);

// These return when the copy is over. They work on several chunks at once, each on its own thread.
// `begun` is set once any of the target may have changed.
void uploadNow(Gpu& gpu, uint64_t target, const std::byte* source, size_t bytes, bool& begun);
void downloadNow(Gpu& gpu, std::byte* target, uint64_t source, size_t bytes);
// Between any two devices. A null GPU is the host.
void copyNow(Gpu* into, uint64_t target, Gpu* outOf, uint64_t source, size_t bytes);

}  // namespace uvec
