// The CRC-32 of zip files, from the zlib that Node exports to addons.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace uvec {

// `before` is the CRC of the bytes which come before these, or 0.
uint32_t extendCrc(uint32_t before, std::span<const std::byte> bytes);
// Returns the CRC of two runs of bytes, one after the other.
uint32_t joinCrcs(uint32_t first, uint32_t second, size_t secondBytes);

}  // namespace uvec
