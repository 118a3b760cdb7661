// The host implementations of the kernels in select.cu.
#include <bit>

#include "kernels/ops/host.h"

namespace uvec {
namespace {

template <class Bits>
void hostPackMask(const MaskParams& p) {
  forEachPart(p.length, kMaskTile, [p](u64 tile, u64 begin, u64 end) {
    u64 count = 0;
    for (u64 first = begin; first < end; first += 32) {
      u32 word = 0;
      for (u64 at = first; at < lesser(first + 32, end); ++at) {
        word |= u32{(elementsOf<const Bits>(p.mask)[at] & p.valueBits) != 0} << (at - first);
      }
      elementsOf<u32>(p.bits)[first / 32] = word;
      count += std::popcount(word);
    }
    elementsOf<u64>(p.counts)[tile] = count;
  });
}

template <class Bits>
void hostCompact(const CompactParams& p) {
  if (keptInAll(p) > p.target.bytes / sizeof(Bits)) return;
  forEachPart(p.length, kMaskTile, [p](u64 tile, u64 begin, u64 end) {
    u64 next = tile > 0 ? elementsOf<const u64>(p.ends)[tile - 1] : 0;
    for (u64 first = begin; first < end; first += 32) {
      for (u32 word = elementsOf<const u32>(p.bits)[first / 32]; word != 0; word &= word - 1) {
        const u64 at = first + std::countr_zero(word);
        elementsOf<Bits>(p.target)[next++] = p.source.bytes > 0 ? elementsOf<const Bits>(p.source)[at] : at;
      }
    }
  });
}

#define UVEC_ADD_SELECT(width, Bits)                                           \
  HostKernel::add<MaskParams, hostPackMask<Bits>>("uvec_pack_mask_" #width) && \
      HostKernel::add<CompactParams, hostCompact<Bits>>("uvec_compact_" #width) &&
const bool kSelectRegistered = UVEC_WIDTHS(UVEC_ADD_SELECT) true;

}  // namespace
}  // namespace uvec
