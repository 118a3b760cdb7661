// Copies between a GPU and host memory that is not pinned, through pinned blocks.
#pragma once

#include <span>

#include "residency/work.h"

namespace uvec {

// The most that crosses through one block.
constexpr size_t kStagingChunk = 2 * MiB;

// The driver may refuse one copy and accept the next, so a copy whose failure nobody can handle is tried this often.
constexpr int kCopyAttempts = 3;

// Returns up to one chunk, or null if pinning is refused: the driver blocks a thread that copies from plain memory.
MemoryPtr pinnedStaging(Gpu& gpu, size_t bytes);

// Queues the upload of `bytes` through `staging`. `source` may change as soon as this returns.
EventPtr stageUpload(Stream& stream, MemoryPtr staging, uint64_t target, const std::byte* source, size_t bytes);

// Queues a small download that is thrown away, so that a GPU which refuses copies tells the caller before anything has
// changed. Null if that cannot be done without blocking.
EventPtr probeCopies(Gpu& gpu, uint64_t address, size_t bytes);
// The same where no host memory can be pinned: a job downloads a byte of a prepared operand. This returns false, and
// blocks the caller, until the job has ended. Then it returns true once, or throws what the download threw.
bool passesCopyProbe(Caller& caller, const Operand& onGpu);

// These return when the copy is over. They work on several chunks at once, each on its own thread.
// After the deadline they throw TIMEOUT, and chunks may still be on their way on the GPU's copy stream.
// `begun` is set once any of the target may have changed.
using Deadline = std::optional<Clock::time_point>;
void uploadNow(Gpu& gpu, uint64_t target, const std::byte* source, size_t bytes, bool& begun, Deadline deadline = {});
void downloadNow(Gpu& gpu, std::byte* target, uint64_t source, size_t bytes, Deadline deadline = {});

struct ChunkWait {
  Deadline deadline{};
  // If given, it holds the time at which the copy was queued for as long as that runs, and is otherwise the maximum.
  std::atomic<Clock::time_point>* queuedAt = nullptr;
};

// These copy one chunk, which `fill` puts into the staging block or `use` takes from there, and wait for the copy.
using ChunkVisit = std::function<void(std::span<std::byte>)>;
void uploadChunk(Gpu& gpu, uint64_t target, size_t bytes, const ChunkVisit& fill, ChunkWait wait);
void downloadChunk(Gpu& gpu, uint64_t source, size_t bytes, const ChunkVisit& use, ChunkWait wait);

// Copies between any two devices, and tries up to `attempts` times while the driver refuses. A null GPU is the host.
void copyNow(Gpu* into, uint64_t target, Gpu* outOf, uint64_t source, size_t bytes, int attempts = 1);

}  // namespace uvec
