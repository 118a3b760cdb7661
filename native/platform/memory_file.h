// Memory that other processes can map through a descriptor.
#pragma once

#include "platform/files.h"

namespace uvec {

// Whether this system has these files and unix_socket.h. If not, their functions throw UNSUPPORTED.
extern const bool kCanShareMemory;

// The file is zeroed, and sealed against shrinking, which would crash the processes that have mapped it.
// Throws LIMIT or OUT_OF_MEMORY.
Descriptor createMemoryFile(size_t bytes);
// Returns the size of a file that is sealed in that way, and otherwise 0.
size_t memoryFileBytes(int descriptor);
void hideFromChildProcesses(const Descriptor& file);

}  // namespace uvec
