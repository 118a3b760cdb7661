// The file that UVEC_TRACE names: Chrome's trace events, one to a line. It is whole JSON after every write, so it
// needs no closing and outlasts a crash.
#pragma once

#include <string_view>

#include "platform/files.h"

namespace uvec {

class TraceFile : Immovable {
 public:
  // Returns null unless UVEC_TRACE is set. Throws ARGUMENT if the file cannot be written.
  static TraceFile* get();

  // `event` is a JSON object. If the disk is full, the trace ends there, with a line on the standard error.
  void append(std::string_view event);
  // `name` is the library's own text.
  void nameProcess(int64_t process, std::string_view name);
  void nameThread(int64_t process, int64_t thread, std::string_view name);

 private:
  explicit TraceFile(const std::string& path);
  bool claim(const std::string& path);
  bool writeAtEnd(const std::string& text);

  std::mutex mutex_;
  Descriptor file_;    // open until the process ends
  size_t length_ = 0;  // without the closing bracket
  bool failed_ = false;
};

}  // namespace uvec
