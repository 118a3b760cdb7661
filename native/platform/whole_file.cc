#include "platform/files.h"

namespace uvec {

std::optional<std::string> readWholeFile(const std::string& path) {
  const Descriptor file = openForReading(path);
  FileStatus status;
  if (!file || !file.describe(status)) return std::nullopt;
  std::string text(status.bytes, '\0');
  const int64_t count = file.readAll(std::as_writable_bytes(std::span(text)));
  if (count < 0) return std::nullopt;
  text.resize(count);
  return text;
}

int64_t Descriptor::readAll(std::span<std::byte> bytes) const {
  size_t at = 0;
  while (at < bytes.size()) {
    const int64_t count = readAt(bytes.subspan(at), at);
    if (count < 0) return -1;
    if (count == 0) break;
    at += count;
  }
  return at;
}

}  // namespace uvec
