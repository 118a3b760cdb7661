// The host implementations of the kernels of sort_rows.cuh and radix_sort.cuh. The CPU sorts with the first alone,
// whatever the length of its rows. The others are for the emulator, which follows a GPU's plan.
#include "kernels/ops/row_sort.h"

namespace uvec {
namespace {

// One thread's part of a launch. Rows with gaps go through buffers.
template <class Bits>
class TileSorter {
 public:
  TileSorter(const RowSortParams& params, bool isShared)
      : p(params),
        sort_({p.type, p.isReversed != 0}, isShared, isShared ? p.scratch : OperandSpan{}),
        selection_(p.type, p.isReversed, isShared) {}

  void sort(u64 row, u64 first) {
    const u64 length = lesser(p.tileLength, p.length - first), kept = lesser(p.kept, length);
    const Bits* elements = placeIn<const Bits>(p.source, row, first);
    if (p.source.step != 1) {
      Bits* dense = source_.take<Bits>(length);
      for (i64 at = 0; at < i64(length); ++at) dense[at] = elements[at * p.source.step];
      elements = dense;
    }
    Sorted<Bits> sorted{kept, nullptr, nullptr, p.indexBytes};
    const bool isMapped = first > 0 || p.sourceIndices.bytes > 0, isDirect = p.indices.step == 1 && !isMapped;
    if (p.values.elements.bytes > 0)
      sorted.values = p.values.step == 1 ? placeIn<Bits>(p.values, row, first) : values_.take<Bits>(kept);
    if (p.indices.elements.bytes > 0) {
      sorted.indices = isDirect
                           ? elementsOf<std::byte>(p.indices.elements) + offsetIn(p.indices, row, first) * p.indexBytes
                           : indices_.take<std::byte>(kept * p.indexBytes);
    }
    sorted.indices&& selection_.pays(length, kept) ? selection_.select(elements, length, sorted)
                                                   : sort_.sort(elements, length, sorted);

    if (sorted.values && p.values.step != 1) {
      Bits* values = placeIn<Bits>(p.values, row, first);
      for (i64 at = 0; at < i64(kept); ++at) values[at * p.values.step] = sorted.values[at];
    }
    if (!sorted.indices || isDirect) return;
    for (i64 at = 0, to = offsetIn(p.indices, row, first); at < i64(kept); ++at, to += p.indices.step) {
      const u64 index = first + loadIndex({toAddress(sorted.indices), 0}, p.indexBytes, at);
      storeIndex(p.indices.elements, p.indexBytes, to,
                 p.sourceIndices.bytes > 0 ? loadIndex(p.sourceIndices, p.indexBytes, row * p.length + index) : index);
    }
  }

 private:
  const RowSortParams& p;
  RowSort<Bits> sort_;
  RowSelection<Bits> selection_;
  Room source_, values_, indices_;
};

template <class Bits>
void hostSortRows(const RowSortParams& p) {
  const u64 tiles = partsOf(p.length, p.tileLength), count = p.rows * tiles;
  const auto sortSome = [&](u64 begin, u64 end, bool isShared) {
    TileSorter<Bits> sorter(p, isShared);
    for (u64 at = begin; at < end; ++at)
      tiles == 1 ? sorter.sort(at, 0) : sorter.sort(at / tiles, at % tiles * p.tileLength);
  };
  const bool selects = RowSelection<Bits>::pays(p.tileLength, p.kept);
  if (p.scratch.bytes > 0 || (p.tileLength >= 4096 && 2 * count <= lesser(usableCores(), p.tileLength / 2048)))
    return sortSome(0, count, true);
  const double nanoseconds = 50 + (selects ? 1 : 5) * p.tileLength;
  const u64 each = std::clamp<u64>(count / (8 * usableCores()), 1 + u64(2000 / nanoseconds), 4096);
  forEachPart(count, each, nanoseconds, [&](u64, u64 begin, u64 end) { sortSome(begin, end, false); });
}

template <class Bits>
void hostMergeTiles(const RowSortParams& p) {
  const KeyOrder<Bits> order(p.type, p.isReversed);
  forEachItem(p.rows, 20 * p.length, [&](u64 row) {
    const Bits* source = placeIn<const Bits>(p.source, row, 0);
    std::vector<u32> merged(p.length);
    std::iota(merged.begin(), merged.end(), 0);
    for (u64 first = p.tileLength; first < p.length; first += p.tileLength) {
      std::inplace_merge(merged.begin(), merged.begin() + first,
                         merged.begin() + lesser(first + p.tileLength, p.length),
                         [&](u32 a, u32 b) { return order(source[a]) < order(source[b]); });
    }
    for (u64 place = 0; place < p.kept; ++place) {
      if (p.values.elements.bytes > 0) *placeIn<Bits>(p.values, row, place) = source[merged[place]];
      if (p.indices.elements.bytes == 0) continue;
      storeIndex(p.indices.elements, p.indexBytes, offsetIn(p.indices, row, place),
                 loadIndex(p.sourceIndices, p.indexBytes, row * p.length + merged[place]));
    }
  });
}

// A pass on the host counts its own digits.
void hostCountDigits(const SortParams&) {}

template <class Bits>
void hostSortPass(const SortParams& p) {
  const KeyOrder<Bits> order(p.type, p.isReversed);
  const auto digitOf = [&](Bits bits) { return order(bits) >> 8 * p.pass & 0xff; };
  forEachItem(p.rows, 4 * p.length, [&](u64 row) {
    const u64 start = row * p.length;
    const std::span source(elementsOf<const Bits>(p.source) + start, p.length);
    u64 places[kDigits] = {};
    for (const Bits bits : source) ++places[digitOf(bits)];
    std::exclusive_scan(places, places + kDigits, places, start);
    for (u64 at = 0; at < p.length; ++at) {
      const u64 place = places[digitOf(source[at])]++;
      if (p.target.bytes > 0) elementsOf<Bits>(p.target)[place] = source[at];
      if (p.indexBytes == 0) continue;
      storeIndex(p.targetIndices, p.indexBytes, place,
                 p.sourceIndices.bytes > 0 ? loadIndex(p.sourceIndices, p.indexBytes, start + at) : at);
    }
  });
}

#define UVEC_ADD_PASSES(width, Bits, indexBytes)                                               \
  HostKernel::add<SortParams, hostSortPass<Bits>>("uvec_sort_pass_" #width "_" #indexBytes) && \
      HostKernel::add<SortParams, hostSortPass<Bits>>("uvec_short_sort_pass_" #width "_" #indexBytes) &&
#define UVEC_ADD_SORT(width, Bits)                                                        \
  HostKernel::add<RowSortParams, hostSortRows<Bits>>("uvec_sort_rows_" #width) &&         \
      HostKernel::add<RowSortParams, hostMergeTiles<Bits>>("uvec_merge_tiles_" #width) && \
      HostKernel::add<SortParams, hostCountDigits>("uvec_count_digits_" #width) &&        \
      UVEC_ADD_PASSES(width, Bits, 0) UVEC_ADD_PASSES(width, Bits, 4) UVEC_ADD_PASSES(width, Bits, 8)
const bool kSortRegistered = UVEC_WIDTHS(UVEC_ADD_SORT) true;

}  // namespace
}  // namespace uvec
