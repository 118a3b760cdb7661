// A job that opens a file and reads its first bytes. For a small file that is all, in one trip to another thread.
#pragma once

#include <vector>

#include "device/caller.h"
#include "platform/files.h"

namespace uvec {

class FileOpening : Immovable {
 public:
  // A file of at most `wholeBytes` is read whole and closed. Of a larger one the first `headBytes` are read.
  FileOpening(std::string path, size_t wholeBytes, size_t headBytes);

  struct Result {
    int systemError = 0;  // see `lastFileError`
    FileStatus status;
    Descriptor file;
    std::vector<std::byte> head;
  };
  // Null while the caller is blocked on the job.
  Result* finish(Caller& caller);

 private:
  const std::shared_ptr<Result> result_ = std::make_shared<Result>();
  EventPtr job_;
};

}  // namespace uvec
