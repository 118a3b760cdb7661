// Many small ranges between the host and a GPU, copied by one kernel that accesses the pinned memory directly. A copy
// for each would take thirty times as long.
#pragma once

#include <optional>

#include "kernels/params.h"
#include "residency/work.h"

namespace uvec {

class SparseCopy {
 public:
  static constexpr size_t kFewestRanges = 16;
  // With more ranges, the table of pieces would not fit one staging block.
  static constexpr size_t kMostRanges = 8192;

  // The operands are prepared, pinned on the host, and have the same parts. Returns nullopt if plain copies are better.
  static std::optional<SparseCopy> plan(Gpu& gpu, const Operand& target, const Operand& source);
  EventPtr queue(Stream& stream);

 private:
  MemoryPtr table_;
  SparseCopyParams params_{};
};

}  // namespace uvec
