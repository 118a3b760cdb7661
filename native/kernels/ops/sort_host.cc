// The host implementations of the kernels of sort.cuh.
#include <utility>

#include "kernels/ops/host.h"

namespace uvec {
namespace {

template <class Bits>
void hostSortShort(const SortParams& p) {
  const KeyOrder<Bits> order(p.type, p.isReversed);
  forEachItem(p.rows, 8 * p.length, [&](u64 row) {
    const Bits* source = elementsOf<const Bits>(p.source) + row * p.length;
    thread_local std::vector<std::pair<u64, u32>> sorted;
    sorted.clear();
    for (u32 position = 0; position < p.length; ++position) sorted.emplace_back(order(source[position]), position);
    std::ranges::sort(sorted);
    for (u64 at = row * p.length; const auto& [key, position] : sorted) {
      if (p.target.bytes > 0) elementsOf<Bits>(p.target)[at] = source[position];
      if (p.targetIndices.bytes > 0) storeIndex(p.targetIndices, p.indexBytes, at, position);
      ++at;
    }
  });
}

// A pass on the host needs the counts of each part as the pass before has left it, so it makes them itself.
void hostCountDigits(const SortParams&) {}

// There are more tiles than parts, so `states` has room for the counts. An `Index` of u8 stands for none.
template <class Bits, class Index>
void hostSortPass(const SortParams& p) {
  const u64 parts = partsOf(p.length, kTaskElements);
  const auto digitOf = [order = KeyOrder<Bits>(p.type, p.isReversed), shift = 8 * p.pass](Bits bits) {
    return order(bits) >> shift & 0xff;
  };
  const auto forEach = [&](auto body) {
    forEachItem(p.rows * parts, lesser(p.length, kTaskElements), [&](u64 item) {
      const u64 start = item / parts * p.length, begin = item % parts * kTaskElements;
      body(elementsOf<u64>(p.states) + item * kDigits, start, start + begin,
           start + lesser(begin + kTaskElements, p.length));
    });
  };
  const Bits* source = elementsOf<const Bits>(p.source);
  forEach([source, digitOf](u64* states, u64, u64 begin, u64 end) {
    u64 counts[kDigits] = {};
    for (u64 at = begin; at < end; ++at) ++counts[digitOf(source[at])];
    std::ranges::copy(counts, states);
  });
  forEachItem(p.rows, parts * kDigits, [&](u64 row) {
    u64 *states = elementsOf<u64>(p.states) + row * parts * kDigits, next = row * p.length;
    for (u32 digit = 0; digit < kDigits; ++digit) {
      for (u64 part = 0; part < parts; ++part) {
        const u64 count = std::exchange(states[part * kDigits + digit], next);
        next += count;
      }
    }
  });
  forEach([source, digitOf, p](const u64* states, u64 start, u64 begin, u64 end) {
    u64 places[kDigits];
    std::copy_n(states, kDigits, places);
    for (u64 at = begin; at < end; ++at) {
      const u64 place = places[digitOf(source[at])]++;
      if (p.target.bytes > 0) elementsOf<Bits>(p.target)[place] = source[at];
      if constexpr (sizeof(Index) > 1) {
        elementsOf<Index>(p.targetIndices)[place] =
            p.sourceIndices.bytes > 0 ? elementsOf<const Index>(p.sourceIndices)[at] : at - start;
      }
    }
  });
}

#define UVEC_ADD_SORT(width, Bits)                                                           \
  HostKernel::add<SortParams, hostSortShort<Bits>>("uvec_sort_short_" #width) &&             \
      HostKernel::add<SortParams, hostCountDigits>("uvec_count_digits_" #width) &&           \
      HostKernel::add<SortParams, hostSortPass<Bits, u8>>("uvec_sort_pass_" #width "_0") &&  \
      HostKernel::add<SortParams, hostSortPass<Bits, u32>>("uvec_sort_pass_" #width "_4") && \
      HostKernel::add<SortParams, hostSortPass<Bits, u64>>("uvec_sort_pass_" #width "_8") &&
const bool kSortRegistered = UVEC_WIDTHS(UVEC_ADD_SORT) true;

}  // namespace
}  // namespace uvec
