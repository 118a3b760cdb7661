// What TypeScript asks of vectors once it holds the leases. Each either does all of its work, or none of it.
// With `background`, large work on the host becomes a job instead of holding up the thread.
#pragma once

#include "operations/staging.h"
#include "residency/work.h"

namespace uvec {

// Readies operands, all on `device`, for code that is not ours, and makes the other mirrors of those that it writes
// stale. With `onStream` that code queues work on the caller's stream; without, it touches the memory itself.
// With `showsOldBytes`, what is overwritten stays as the memory happens to be.
Status openOperands(Caller& caller, int device, std::vector<Operand> operands, bool onStream,
                    bool showsOldBytes = false);

// With UVEC_CHECK, for prepared work on the host whose vectors are locked.
void takeGuardCopies(Work& work);

// Copies between two vectors, or two ranges of one, on any devices. Within a GPU the ranges must not overlap.
Status copy(Caller& caller, Operand target, Operand source, bool isJob, Backlog backlog = Backlog::Await);

// Copies between a mirror and a user's own array, which is not touched after the call. These block until the copy is
// over, or throw TIMEOUT at the deadline and leave it half done. But an upload of at most kStagingChunk that has a
// deadline never blocks.
Status copyIn(Caller& caller, Operand target, const std::byte* source, Deadline deadline);
Status copyOut(Caller& caller, std::byte* target, Operand source, Deadline deadline);

// These run `body` on the host for prepared work, and commit that.
EventPtr startJob(Caller& caller, Work& work, std::function<void()> body, Pool pool = Pool::Compute);
void runOnHost(Caller& caller, Work& work, bool isJob, std::function<void()> body);

}  // namespace uvec
