#include "platform/crc.h"

extern "C" {
unsigned long crc32_z(unsigned long crc, const unsigned char* bytes, size_t count);
unsigned long crc32_combine(unsigned long first, unsigned long second, long secondBytes);
}

namespace uvec {

uint32_t extendCrc(uint32_t before, std::span<const std::byte> bytes) {
  // This call has Node's zlib look for the processor's CRC instructions.
  [[maybe_unused]] static const auto initial = crc32_z(0, nullptr, 0);
  return bytes.empty() ? before : crc32_z(before, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

uint32_t joinCrcs(uint32_t first, uint32_t second, size_t secondBytes) {
  return crc32_combine(first, second, static_cast<long>(secondBytes));
}

}  // namespace uvec
