// Windows takes text in UTF-16, and the addon has it in UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace uvec {

std::wstring toWide(std::string_view text);
std::string fromWide(std::wstring_view text);
std::string withForwardSlashes(std::string path);

// Calls `fill(buffer, size)`, which returns the text's length, or at least `size` if the buffer is too small.
std::wstring askForText(auto fill) {
  for (std::wstring text(260, L'\0');; text.resize(2 * text.size())) {
    if (const size_t length = fill(text.data(), text.size()); length < text.size()) return text.substr(0, length);
  }
}

}  // namespace uvec
