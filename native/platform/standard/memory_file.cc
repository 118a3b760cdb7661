#include "platform/memory_file.h"

#include "platform/error.h"
#include "platform/mappings.h"

namespace uvec {

const bool kCanShareMemory = false;

Descriptor createMemoryFile(size_t) { fail("UNSUPPORTED", "only Linux can share memory between processes."); }
size_t memoryFileBytes(int) { return 0; }
void hideFromChildProcesses(const Descriptor&) {}
bool mapFileOver(std::byte*, size_t, int) { return false; }
void unmapFile(std::byte*, size_t) {}

}  // namespace uvec
