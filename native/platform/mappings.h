// The system's calls behind `Pages`. Addresses and sizes are multiples of its page.
#pragma once

#include "platform/pages.h"

namespace uvec {

size_t systemPage();

// Returns zeroed pages that can be read and written throughout, or null.
std::byte* mapPages(size_t bytes, Pages::Kind kind);
void unmapPages(std::byte* data, size_t bytes);
// Gives their memory back, so that they read as zero. Other threads may touch them meanwhile.
void dropPages(std::byte* data, size_t bytes);
// Makes them resident, where that is cheaper than a fault for each.
void faultIn(std::byte* data, size_t bytes);

// Shows a memory file in their place. If that is refused, they have to be restored with `unmapFile` too.
bool mapFileOver(std::byte* data, size_t bytes, int descriptor);
void unmapFile(std::byte* data, size_t bytes);

}  // namespace uvec
