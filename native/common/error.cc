#include "common/error.h"

#include <cstdio>

namespace uvec {

std::string formatBytes(uint64_t bytes) {
  if (bytes < 1024) return concat(bytes, " bytes");
  double value = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGTPE";
  for (; value >= 1024; value /= 1024) ++unit;
  char text[32];
  std::snprintf(text, sizeof text, "%.1f %ciB", value, *unit);
  return text;
}

}  // namespace uvec
