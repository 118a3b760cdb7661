// Copying between raw addresses on the host and the emulator. A wrong one would end the process, so each is looked up
// first.
#include <map>

#include "kernels/host_kernel.h"
#include "kernels/ranges.h"
#include "memory/host_block.h"

namespace uvec {
namespace {

// Memory that has been looked up, which stays while this object does.
class HeldMemory {
 public:
  explicit HeldMemory(int device) : device_(device), gpu_(device == kHost ? nullptr : Gpu::ifStarted(device)) {}

  bool hold(uint64_t address, size_t bytes) {
    const auto known = byEnd_.lower_bound(address + bytes);
    if (known != byEnd_.end() && toAddress(known->second->data()) <= address) return true;
    if (device_ != kHost && !gpu_) return false;
    const auto pages = gpu_ ? gpu_->pagesAt(address, bytes) : HostBlock::pagesAt(address, bytes);
    if (pages) byEnd_[toAddress(pages->data()) + pages->size()] = pages;
    return pages != nullptr;
  }

 private:
  const int device_;
  const Gpu* gpu_;
  std::map<uint64_t, std::shared_ptr<Pages>> byEnd_;
};

// It works on a private copy of the tables, in which a range outside the device's memory is out of bounds.
void copyAddressedRanges(const AddressedRangesParams& given) {
  RangesParams params = given.batch;
  HeldMemory memory(static_cast<int>(given.device));
  std::vector<u64> table(3 * params.count);
  u64 *sources = table.data(), *targets = sources + params.count, *lengths = targets + params.count;
  for (size_t index = 0; index < params.count; ++index) {
    const ResolvedRange range = resolveRange(params, index);
    const bool isHeld =
        range.bytes == 0 || (memory.hold(range.source, range.bytes) && memory.hold(range.target, range.bytes));
    sources[index] = range.source;
    targets[index] = range.target;
    lengths[index] = range.valid && isHeld ? range.length : ~u64{0};
  }
  params.source.begins = {toAddress(sources), sizeof(u64)};
  params.target.begins = {toAddress(targets), sizeof(u64)};
  params.lengths = {toAddress(lengths), sizeof(u64)};
  resetVerdict(params);
  HostKernel::find("uvec_ranges_check")->run(&params);
  if (given.copies) HostKernel::find("uvec_ranges_copy")->run(&params);
}

const bool kAddressedRegistered =
    HostKernel::add<AddressedRangesParams, copyAddressedRanges>("uvec_addressed_ranges", HostKernel::kOnlyOnHost);

}  // namespace
}  // namespace uvec
