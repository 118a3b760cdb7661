// Memory that nobody holds any more, but that queued work may still touch.
#pragma once

#include "memory/memory.h"

namespace uvec {

// Frees `memory` as soon as `work` has ended.
void retire(int device, MemoryPtr memory, size_t bytes, Events work);

// Frees the oldest retired memory whose work is known to have ended. The watcher would take up to a millisecond to
// notice that.
void freeEnded(int device);

// Frees what can be freed now, and blocks the caller on the oldest of the rest. False if there was nothing at all.
bool awaitRetired(Caller& caller, int device);

// Runs `release` in the background, after all that is retiring now has been freed.
void releaseAfterRetired(int device, std::function<void()> release);

size_t retiringBytes(int device);
// Counts the delayed frees, so that a caller can tell whether room was made meanwhile.
uint64_t retiredCount(int device);

// Runs `release` on another thread: it frees or unpins memory, and the driver waits for every running kernel to do so.
void releaseInBackground(int device, std::function<void()> release) noexcept;
// Blocks the caller on a background release. Returns false if none is under way.
bool awaitReleased(Caller& caller, int device);
// Counts the background releases that have ended.
uint64_t releasedCount(int device);

}  // namespace uvec
