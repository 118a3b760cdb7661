// A job that moves bytes between a file and a mirror. For a GPU they cross in pinned chunks, and several jobs run at
// once, so that some use the file while others use the bus.
#pragma once

#include "platform/files.h"
#include "residency/work.h"

namespace uvec {

class FileTransfer : Immovable {
 public:
  struct Options {
    size_t position;       // in the file
    size_t swapBytes = 1;  // each run of this many bytes is reversed after it has been read
    bool wantsCrc = false;
  };

  // A job that writes to this descriptor only computes the CRC.
  static constexpr int kNoFile = -1;

  // It reads the file into an operand that is to be overwritten, and otherwise writes the file. It has a descriptor of
  // its own, so the caller's thread may end meanwhile. Null unless `status` is Done.
  static std::unique_ptr<FileTransfer> start(Caller& caller, Operand operand, int descriptor, Options options,
                                             Status& status);
  // The job stops after its present chunk. What it was to fill is then poisoned, as after any failure.
  ~FileTransfer() { state_->isCancelled = true; }

  struct Result {
    uint32_t crc = 0;
    int systemError = 0;  // see `lastFileError`
  };
  // Nothing while the caller is blocked on the job. It throws any failure but the file system's, and TIMEOUT if one
  // copy to or from the GPU has been running for `copyLimitMs`.
  std::optional<Result> finish(Caller& caller, double copyLimitMs);

 private:
  struct State {
    void run(Gpu* gpu, uint64_t address, size_t bytes, bool reads);
    void read(std::span<std::byte> chunk);
    void write(std::span<std::byte> chunk);
    size_t checked(int64_t count);

    Descriptor file;
    Options options;
    Result result;
    std::atomic<bool> isCancelled = false;
    std::atomic<Clock::time_point> copyQueuedAt = Clock::time_point::max();
  };

  const std::shared_ptr<State> state_ = std::make_shared<State>();
  EventPtr job_;
};

}  // namespace uvec
