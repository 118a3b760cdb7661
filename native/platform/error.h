// Errors of the addon. The bindings turn each into a UVecError with the same code.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace uvec {

struct Error : std::runtime_error {
  Error(const char* errorCode, const std::string& message) : std::runtime_error(message), code(errorCode) {}

  static constexpr int kFullArena = 1000;

  const char* code;  // without the ERR_UVEC_ prefix
  // Set if freeing memory would help: the device that is full, plus kFullArena if only an arena on it is.
  int fullDevice = -1;
  size_t missingBytes = 0;  // about how much has to be freed there
  size_t vectorToMove = 0;  // the id of a vector that has to move to new memory first, which would help too
};

inline std::string piece(std::string_view text) { return std::string(text); }
inline std::string piece(int64_t number) { return std::to_string(number); }

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  ((text += piece(parts)), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold]] void fail(const char* code, const Parts&... parts) {
  throw Error(code, concat(parts...));
}

// "512 bytes", "1.5 MiB".
std::string formatBytes(uint64_t bytes);

// Returns false also for a null pointer, and for an exception that is no Error.
bool hasCode(const std::exception_ptr& error, std::string_view code);

}  // namespace uvec
