#include "device/stream_pool.h"

#include <algorithm>

namespace uvec {

StreamPool::StreamPool(Gpu& gpu) : gpu_(gpu), streams_{Stream(gpu), Stream(gpu), Stream(gpu)} {}

Stream& StreamPool::dedicated(Lock& lock) {
  lock = Lock(dedicatedMutex_);
  if (const auto idle = std::ranges::find_if(dedicated_, &Stream::idle); idle != dedicated_.end()) return *idle;
  return dedicated_.size() < kMaxDedicated ? dedicated_.emplace_back(gpu_) : dedicated_[turn_++ % kMaxDedicated];
}

Stream& StreamPool::borrow(Stream::Priority priority) {
  Lock lock(computeMutex_);
  const auto suits = [&](Stream* each) { return each->priority == priority; };
  auto found = std::ranges::find_if(returned_, [&](Stream* each) { return suits(each) && each->idle(); });
  if (found == returned_.end() && std::ranges::count_if(returned_, suits) >= kMaxBusyReturned)
    found = std::ranges::find_if(returned_, suits);
  if (found == returned_.end()) return compute_.emplace_back(gpu_, priority);
  Stream& stream = **found;
  returned_.erase(found);
  stream.isLent = false;
  return stream;
}

void StreamPool::giveBack(Stream& stream) {
  Lock lock(computeMutex_);
  returned_.push_back(&stream);
}

}  // namespace uvec
