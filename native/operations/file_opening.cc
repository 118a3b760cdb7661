#include "operations/file_opening.h"

namespace uvec {
namespace {

// Returns false if a call has failed. A file that ends early leaves a shorter head, and the next read reports that.
bool open(FileOpening::Result& result, const std::string& path, size_t wholeBytes, size_t headBytes) {
  auto& [_, status, file, head] = result;
  if (!(file = openForReading(path)) || !file.describe(status)) return false;
  if (status.kind == FileStatus::kRegularFile) head.resize(status.bytes <= wholeBytes ? status.bytes : headBytes);
  const int64_t count = file.readAll(head);
  if (count < 0) return false;
  head.resize(count);
  if (head.size() == status.bytes) file = Descriptor();
  return true;
}

}  // namespace

FileOpening::FileOpening(std::string path, size_t wholeBytes, size_t headBytes) {
  job_ = Event::ofJob(Pool::File, [=, result = result_, path = std::move(path)] {
    if (!open(*result, path, wholeBytes, headBytes)) result->systemError = lastFileError();
  });
}

FileOpening::Result* FileOpening::finish(Caller& caller) {
  if (caller.blockOn(job_)) return nullptr;
  if (job_->error()) std::rethrow_exception(job_->error());
  return result_.get();
}

}  // namespace uvec
