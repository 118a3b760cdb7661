// The streams of one GPU. Its context must be current.
#pragma once

#include <deque>

#include "device/stream.h"

namespace uvec {

enum class Direction { Up, Down };

class StreamPool : Immovable {
 public:
  explicit StreamPool(Gpu& gpu);

  // The stream for allocating and freeing. It never waits for other work.
  Stream& memory() { return streams_[0]; }
  // The stream for copies that wait for nothing. They run in the order given, which keeps a pipeline in step.
  Stream& copies(Direction direction) { return streams_[direction == Direction::Up ? 1 : 2]; }
  // A stream for a copy that waits for other work, and so must not hold up other copies. It is the caller's alone
  // for as long as it keeps `lock`.
  Stream& dedicated(Lock& lock);

  // A thread borrows a stream for its kernels, and gives it back when it ends.
  Stream& borrow(Stream::Priority priority = Stream::Priority::Normal);
  void giveBack(Stream& stream);

 private:
  static constexpr size_t kMaxDedicated = 32;
  // Streams are never destroyed. Once this many have been given back with work on them, the oldest is lent again.
  static constexpr ptrdiff_t kMaxBusyReturned = 64;

  Gpu& gpu_;
  std::array<Stream, 3> streams_;

  std::mutex dedicatedMutex_;
  std::deque<Stream> dedicated_;
  size_t turn_ = 0;

  std::mutex computeMutex_;
  std::deque<Stream> compute_;
  std::vector<Stream*> returned_;
};

}  // namespace uvec
