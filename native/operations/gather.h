// Many small ranges between the host and a GPU, copied by one kernel that accesses the pinned memory directly. A copy
// for each would take thirty times as long.
#pragma once

#include <optional>

#include "kernels/params.h"
#include "residency/work.h"

namespace uvec {

class Gather {
 public:
  static constexpr size_t kFewestRanges = 16;
  // So that the table of pieces fits one staging block.
  static constexpr size_t kMostRanges = 8192;

  // For prepared operands with the same parts, of which the host's is pinned. None if plain copies suit them better.
  static std::optional<Gather> plan(Gpu& gpu, const Operand& target, const Operand& source);
  EventPtr queue(Stream& stream);

 private:
  MemoryPtr table_;
  GatherParams params_{};
};

}  // namespace uvec
