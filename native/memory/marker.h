// For tests: freed memory is filled with a marker, so that a vector which shows another's old bytes is noticed.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>

#include "platform/basics.h"

namespace uvec {

inline std::atomic<bool> marksFreedMemory = false;

// The emulator gives out new memory with the same byte in it. The rest of a larger range is left as it is.
inline void markFreed(uint64_t address, size_t bytes) {
  if (marksFreedMemory) std::memset(toPointer(address), 0xcd, std::min(bytes, 16 * MiB));
}

}  // namespace uvec
