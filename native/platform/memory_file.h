// Memory that has a descriptor, by which other processes can map it.
#pragma once

#include "platform/basics.h"
#include "platform/descriptor.h"

namespace uvec {

// Zeroed, and sealed against shrinking, which would crash those who have mapped it. Throws LIMIT or OUT_OF_MEMORY.
Descriptor createMemoryFile(size_t bytes);
// Of a file that is sealed in that way, and otherwise 0.
size_t memoryFileBytes(int descriptor);
// Throws LIMIT.
Descriptor duplicate(int descriptor);

}  // namespace uvec
