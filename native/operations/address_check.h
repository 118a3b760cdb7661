// Raw addresses on the host and the emulator. A wrong one would end the process, so each is looked up first.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "device/gpu.h"
#include "kernels/ranges.h"

namespace uvec {

// A private copy of a batch's tables, and the memory that they point into, which stays while this object does.
class AddressCheck {
 public:
  // With no GPU the addresses are the host's.
  AddressCheck(const Gpu* gpu, size_t count) : gpu_(gpu), table_(3 * count) {}

  // Turns `params` to the copy, in which a range outside the device's memory is out of bounds.
  void confine(RangesParams& params);

 private:
  bool hold(uint64_t address, size_t bytes);

  const Gpu* gpu_;
  std::vector<u64> table_;
  std::map<uint64_t, std::shared_ptr<Pages>> heldByEnd_;
};

}  // namespace uvec
