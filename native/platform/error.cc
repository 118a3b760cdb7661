#include "platform/error.h"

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

bool hasCode(const std::exception_ptr& error, std::string_view code) {
  try {
    if (error) std::rethrow_exception(error);
  } catch (const Error& thrown) {
    return thrown.code == code;
  } catch (const std::exception&) {
  }
  return false;
}

}  // namespace uvec
