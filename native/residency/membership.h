// A JavaScript thread's row in the control block. Its end runs in the environment's cleanup hook, which even a
// terminated worker gets to, after its last statement. So what a thread leaves behind is cleared in one step that
// cannot be cut.
#pragma once

#include "device/caller.h"

namespace uvec {

class Membership : Immovable {
 public:
  using AfterWrite = void (*)(Caller&, const std::shared_ptr<class Vector>&, Range);

  // `afterWrite` is called for each write lease that the thread leaves behind. Throws LIMIT.
  Membership(Caller& caller, int nodeThreadId, AfterWrite afterWrite);
  // Fences the work queued under the thread's leases, poisons what it was writing, ends its leases and voids its
  // token, which lets the other threads take over its locks.
  ~Membership();

  size_t index() const { return index_; }

 private:
  Caller& caller_;
  AfterWrite afterWrite_;
  size_t index_;
};

// Records the work that another library has queued on the caller's stream under a lease.
void fenceLease(Caller& caller, const std::shared_ptr<class Vector>& vector, Range range, int device, bool wrote);

}  // namespace uvec
