// What TypeScript asks of vectors once it holds the leases. Each either does all of its work, or none of it.
// With `background`, large work on the host becomes a job instead of holding up the thread.
#pragma once

#include "device/kernel.h"
#include "operations/staging.h"
#include "residency/work.h"

namespace uvec {

// Readies operands, all on `device`, for code that is not ours, and makes the other mirrors of those that it writes
// stale. With `onStream` that code queues work on the caller's stream; without, it touches the memory itself.
// With `showsOldBytes`, what is overwritten stays as the memory happens to be.
Status openOperands(Caller& caller, int device, std::vector<Operand> operands, bool onStream,
                    bool showsOldBytes = false);

// Launches a user's kernel. The operands' addresses go into `arguments`.
Status launchKernel(Caller& caller, const Kernel& kernel, const LaunchShape& shape, std::span<std::byte> arguments,
                    std::vector<Operand> operands);

// Copies between two vectors, or two ranges of one, on any devices.
Status copy(Caller& caller, Operand target, Operand source, bool background, Backlog backlog = Backlog::Await);

// Copies between a mirror and a user's own array, which is not touched after the call. These block until the copy is
// over, or throw TIMEOUT at the deadline and leave it half done. But an upload of at most kStagingChunk that has a
// deadline never blocks.
Status copyIn(Caller& caller, Operand target, const std::byte* source, Deadline deadline);
Status copyOut(Caller& caller, std::byte* target, Operand source, Deadline deadline);

// Runs `body` on the host for prepared work. Gives the job, if it has become one.
EventPtr runOnHost(Caller& caller, Work& work, size_t bytes, bool background, std::function<void()> body);

}  // namespace uvec
