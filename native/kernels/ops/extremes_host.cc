// `min`, `max`, `argMin` and `argMax` of rows without gaps on the CPU. One pass finds the first block that has the best
// value, in the elements' own width, and only that block is then searched.
#include <bit>

#include "kernels/ops/host.h"

namespace uvec {
namespace {

template <class Bits>
class RowExtreme {
 public:
  explicit RowExtreme(const ExtremeParams& p) : order_(p.type, p.isLeast), type_(p.type) {}

  struct Best {
    u64 rank = 0, begin = 0;
  };

  Best find(const Bits* row, u64 begin, u64 end) const {
    Best best{0, begin};
    for (u64 at = begin; at < end; at += kBlock) {
      const auto [least, most] = loops_.outermost(type_, row + at, lesser(kBlock, end - at));
      const u64 rank = std::max(rankOf(least), rankOf(most));
      if (rank > best.rank) best = {rank, at};
    }
    return best;
  }

  u64 indexOf(const Bits* row, u64 length, Best best) const {
    if (type_ >= Type::float16 && best.rank == order_.kLargest)
      return std::find_if(row + best.begin, row + length - 1, [&](Bits bits) { return order_.isNan(bits); }) - row;
    for (u64 first = best.begin, word = 0; first < length; first += kWordBits) {
      if (loops_.markFrom(order_, row + first, lesser(kWordBits, length - first), best.rank, &word) > 0)
        return first + std::countr_zero(word);
    }
    return best.begin;
  }

  // NaN wins, and is stored as the plain quiet one.
  Bits valueAt(const Bits* row, u64 index) const { return order_.isNan(row[index]) ? order_.plainNan() : row[index]; }

 private:
  static constexpr u64 kBlock = sizeof(Bits) < 4 ? 1024 : 512;

  u64 rankOf(Bits bits) const { return order_.isNan(bits) ? order_.kLargest : order_(bits); }

  const ElementLoops<Bits>& loops_ = elementLoops<Bits>();
  const KeyOrder<Bits> order_;
  const Type type_;
};

template <class Bits>
void hostExtremes(const ExtremeParams& p) {
  constexpr double kNanoseconds = sizeof(Bits) / 32.0;
  constexpr u64 kPart = 65536 / sizeof(Bits);
  const RowExtreme<Bits> extreme(p);
  using Best = typename RowExtreme<Bits>::Best;
  const auto store = [&](u64 row, const Bits* elements, Best best) {
    const u64 index = extreme.indexOf(elements, p.length, best);
    if (p.indexBytes > 0) return storeIndex(p.target, p.indexBytes, row, index);
    elementsOf<Bits>(p.target)[row] = extreme.valueAt(elements, index);
  };
  const auto rowAt = [&](u64 row) { return placeIn<const Bits>(p.source, row, 0); };
  if (p.length <= kPart || p.rows >= 4 * kOperationThreads) {
    return forEachItem(p.rows, u64(30 + kNanoseconds * p.length),
                       [&](u64 row) { store(row, rowAt(row), extreme.find(rowAt(row), 0, p.length)); });
  }
  const u64 parts = partsOf(p.length, kPart);
  std::vector<Best> found(p.rows * parts);
  forEachItem(found.size(), u64(kNanoseconds * kPart), [&](u64 at) {
    found[at] = extreme.find(rowAt(at / parts), at % parts * kPart, lesser((at % parts + 1) * kPart, p.length));
  });
  for (u64 row = 0; row < p.rows; ++row)
    store(row, rowAt(row), *std::ranges::max_element(std::span(found).subspan(row * parts, parts), {}, &Best::rank));
}

#define UVEC_ADD_EXTREMES(width, Bits) \
  HostKernel::add<ExtremeParams, hostExtremes<Bits>>("uvec_extremes_" #width, HostKernel::kOnlyOnHost) &&
const bool kExtremesRegistered = UVEC_WIDTHS(UVEC_ADD_EXTREMES) true;

}  // namespace
}  // namespace uvec
