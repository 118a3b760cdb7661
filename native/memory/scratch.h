// GPU memory for the work that is queued on one stream while this object lives.
#pragma once

#include "memory/memory.h"

namespace uvec {

class Scratch : Immovable {
 public:
  // False, if the caller is blocked instead.
  Scratch(Caller& caller, Stream& stream, size_t bytes);
  ~Scratch();

  explicit operator bool() const { return memory_ != nullptr; }
  uint64_t address() const { return memory_->address; }

 private:
  Stream& stream_;
  size_t bytes_;
  MemoryPtr memory_;
};

}  // namespace uvec
