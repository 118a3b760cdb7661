#include "platform/windows/text.h"

#include <windows.h>

#include <algorithm>

namespace uvec {

std::wstring toWide(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), text.size(), wide.data(), wide.size()));
  return wide;
}

std::string fromWide(std::wstring_view text) {
  std::string narrow(3 * text.size(), '\0');
  narrow.resize(
      WideCharToMultiByte(CP_UTF8, 0, text.data(), text.size(), narrow.data(), narrow.size(), nullptr, nullptr));
  return narrow;
}

std::string withForwardSlashes(std::string path) {
  std::ranges::replace(path, '\\', '/');
  return path;
}

}  // namespace uvec
