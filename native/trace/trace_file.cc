#include "trace/trace_file.h"

#include <cstdio>

#include "platform/error.h"
#include "platform/executor.h"
#include "platform/process.h"

namespace uvec {
namespace {

constexpr std::string_view kClosing = "\n]\n";

// trace.json becomes trace.1234.json.
std::string withProcessId(std::string path) {
  return path.insert(path.size() - (path.ends_with(".json") ? 5 : 0), concat(".", processId()));
}

std::string expand(std::string path) {
  const size_t at = path.rfind("%p");
  return at == path.npos ? path : path.replace(at, 2, concat(processId()));
}

[[noreturn]] void failToWrite(const std::string& path, const std::string& cause = describeFileError(lastFileError())) {
  fail("ARGUMENT", "UVEC_TRACE names ", path, ", which cannot be written: ", cause, ".");
}

}  // namespace

TraceFile* TraceFile::get() {
  static TraceFile* const file = [] {
    const std::string path = environmentVariable("UVEC_TRACE");
    return path.empty() ? nullptr : new TraceFile(expand(path));
  }();
  return file;
}

TraceFile::TraceFile(const std::string& path) {
  // A child process inherits the variable, and must not write over its parent's trace.
  if (!claim(path) && !claim(withProcessId(path))) failToWrite(path, "another process is writing it");
  const std::string first =
      concat("[\n", R"({"ph":"M","name":"process_name","pid":)", processId(), R"(,"args":{"name":"uvec threads"}})");
  if (!file_.resize(0) || !writeAtEnd(first)) failToWrite(path);
}

bool TraceFile::claim(const std::string& path) {
  file_ = openForWriting(path);
  if (!file_) failToWrite(path);
  return file_.tryLock();
}

bool TraceFile::writeAtEnd(const std::string& text) {
  const std::string closed = concat(text, kClosing);
  if (file_.writeAt(std::as_bytes(std::span(closed)), length_) != std::ssize(closed)) return false;
  length_ += text.size();
  return true;
}

void TraceFile::append(std::string_view event) {
  Lock lock(mutex_);
  if (failed_ || writeAtEnd(concat(",\n", event))) return;
  failed_ = true;
  const bool whole = writeAtEnd("") && file_.resize(length_ + kClosing.size());
  std::fprintf(stderr, "uvec: the trace cannot be written any further%s.\n", whole ? "" : ", and is cut short");
}

void TraceFile::nameProcess(int64_t process, std::string_view name) {
  append(concat(R"({"ph":"M","name":"process_name","pid":)", process, R"(,"args":{"name":")", name, R"("}})"));
}

void TraceFile::nameThread(int64_t process, int64_t thread, std::string_view name) {
  append(concat(R"({"ph":"M","name":"thread_name","pid":)", process, R"(,"tid":)", thread, R"(,"args":{"name":")", name,
                R"("}})"));
}

}  // namespace uvec
