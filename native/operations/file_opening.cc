#include "operations/file_opening.h"

#include <cerrno>

namespace uvec {
namespace {

// Returns false if a call has failed. A file that ends early leaves a shorter head, and the next read reports that.
bool open(FileOpening::Result& result, const std::string& path, size_t wholeBytes, size_t headBytes) {
  auto& [_, status, file, head] = result;
  if (!(file = openForReading(path)) || !file.describe(status)) return false;
  if (status.kind == FileStatus::kRegular) head.resize(status.bytes <= wholeBytes ? status.bytes : headBytes);
  for (size_t at = 0; at < head.size();) {
    const int64_t count = file.readAt(std::span(head).subspan(at), at);
    if (count < 0 && errno != EINTR) return false;
    if (count == 0) head.resize(at);
    if (count > 0) at += count;
  }
  if (head.size() == status.bytes) file = Descriptor();
  return true;
}

}  // namespace

FileOpening::FileOpening(std::string path, size_t wholeBytes, size_t headBytes) {
  job_ = Event::ofJob(Pool::File, [=, result = result_, path = std::move(path)] {
    if (!open(*result, path, wholeBytes, headBytes)) result->systemError = errno;
  });
}

FileOpening::Result* FileOpening::finish(Caller& caller) {
  if (caller.blockOn(job_)) return nullptr;
  if (job_->error()) std::rethrow_exception(job_->error());
  return result_.get();
}

}  // namespace uvec
