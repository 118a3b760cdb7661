// What the pool and the pager of a GPU do when its memory is short.
#pragma once

#include "memory/resource.h"

namespace uvec {

// One request for GPU memory, from before the driver is asked.
class GpuRequest {
 public:
  GpuRequest(Caller& caller, Gpu& gpu, size_t bytes);

  // A loop that allocates, launches and disposes runs far ahead of the GPU, and would fill it. This blocks its caller.
  bool waitsForRetired();
  // Handles the driver's refusal. It returns if the request is to be made again, perhaps once the caller's blockers
  // have ended. Otherwise it throws. `neededBytes` must be on the GPU together, this request's included.
  // `other` is the GPU's pager for its pool, and its pool for its pager. Neither can use the other's cache.
  void retryOrFail(cu::Result result, size_t neededBytes, MemoryResource& other);

 private:
  uint64_t freedCount() const;

  Caller& caller_;
  Gpu& gpu_;
  const size_t bytes_;
  const uint64_t freedBefore_;
};

}  // namespace uvec
