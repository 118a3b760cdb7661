#include "operations/address_check.h"

#include "memory/host_block.h"

namespace uvec {

bool AddressCheck::hold(uint64_t address, size_t bytes) {
  const auto known = heldByEnd_.lower_bound(address + bytes);
  if (known != heldByEnd_.end() && toAddress(known->second->data()) <= address) return true;
  const auto pages = gpu_ ? gpu_->pagesAt(address, bytes) : HostBlock::pagesAt(address, bytes);
  if (pages) heldByEnd_[toAddress(pages->data()) + pages->size()] = pages;
  return pages != nullptr;
}

void AddressCheck::confine(RangesParams& params) {
  u64 *sources = table_.data(), *targets = sources + params.count, *lengths = targets + params.count;
  for (size_t index = 0; index < params.count; ++index) {
    const ResolvedRange range = resolveRange(params, index);
    const bool held = range.bytes == 0 || (hold(range.source, range.bytes) && hold(range.target, range.bytes));
    sources[index] = range.source;
    targets[index] = range.target;
    lengths[index] = range.valid && held ? range.length : ~u64{0};
  }
  params.source.begins = {toAddress(sources), sizeof(u64)};
  params.target.begins = {toAddress(targets), sizeof(u64)};
  params.lengths = {toAddress(lengths), sizeof(u64)};
}

}  // namespace uvec
