// The host implementations of the kernels in select.cu.
#include <numeric>

#include "kernels/ops/host.h"

namespace uvec {
namespace {

u64* wordsOf(OperandSpan bits, u64 tile) { return elementsOf<u64>(bits) + tile * (kMaskTile / kWordBits); }

template <class Bits>
void hostPackMask(const MaskParams& p) {
  forEachPart(p.length, kMaskTile, 0.05 * sizeof(Bits), [&](u64 tile, u64 begin, u64 end) {
    const Bits* mask = elementsOf<const Bits>(p.mask) + begin;
    elementsOf<u64>(p.counts)[tile] =
        elementLoops<Bits>().markNonzero(mask, end - begin, p.valueBits, wordsOf(p.bits, tile));
  });
}

template <class Bits>
void hostPackEnds(const MaskParams& p) {
  forEachPart(p.length, kMaskTile, 0.1 * sizeof(Bits), [&](u64 tile, u64 begin, u64 end) {
    const u64 compared = lesser(end, p.length - 1) - begin;
    u64* words = wordsOf(p.bits, tile);
    words[(end - 1 - begin) / kWordBits] = 0;
    const u64 count =
        elementLoops<Bits>().markChanges({p.type, false}, elementsOf<const Bits>(p.mask) + begin + 1, compared, words);
    if (end == p.length) words[compared / kWordBits] |= u64{1} << compared % kWordBits;
    elementsOf<u64>(p.counts)[tile] = count + (end == p.length);
  });
}

template <class Bits>
void hostCompact(const CompactParams& p) {
  const std::span counts(elementsOf<u64>(p.counts), partsOf(p.length, kMaskTile));
  if (!p.areSummed) std::partial_sum(counts.begin(), counts.end(), counts.begin());
  const u64 total = *elementsOf<u64>(p.total) = counts.back(), room = p.target.bytes / sizeof(Bits);
  Bits* target = elementsOf<Bits>(p.target);
  if (p.pads) std::fill(target + (total <= room ? total : 0), target + room, ~Bits{0});
  if (total > room || total == 0) return;
  forEachPart(p.length, kMaskTile, 0.02 + 0.5 * total / p.length, [&](u64 tile, u64 begin, u64 end) {
    const Bits* source = p.source.bytes > 0 ? elementsOf<const Bits>(p.source) + begin : nullptr;
    elementLoops<Bits>().compact(source, begin, wordsOf(p.bits, tile), end - begin,
                                 target + (tile > 0 ? counts[tile - 1] : 0));
  });
}

template <class Bits>
void hostTakeRuns(const RunParams& p) {
  forEachPart(p.count, 4096, 1, [p](u64, u64 begin, u64 end) {
    for (u64 run = begin; run < end; ++run) takeRun<Bits>(p, run);
  });
}

#define UVEC_ADD_SELECT(width, Bits)                                               \
  HostKernel::add<MaskParams, hostPackMask<Bits>>("uvec_pack_mask_" #width) &&     \
      HostKernel::add<MaskParams, hostPackEnds<Bits>>("uvec_pack_ends_" #width) && \
      HostKernel::add<CompactParams, hostCompact<Bits>>("uvec_compact_" #width) && \
      HostKernel::add<RunParams, hostTakeRuns<Bits>>("uvec_take_runs_" #width) &&
const bool kSelectRegistered = UVEC_WIDTHS(UVEC_ADD_SELECT) true;

}  // namespace
}  // namespace uvec
