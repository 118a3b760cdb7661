// Sorting unsigned integers on the host. A radix sort deals them into buckets by their highest bits that differ, until
// a bucket fits a sorting network. So no input takes more than a few passes.
#pragma once

#include <bit>
#include <cstring>
#include <numeric>

#include "kernels/ops/host.h"

namespace uvec {

// How a pass over so many elements is shared out. With `isShared` false it has one part.
inline u64 partLengthFor(u64 count, bool isShared) {
  constexpr u64 kShortest = 2048;
  return isShared ? std::max(partsOf(count, lesser(usableCores(), 2 * kOperationThreads)), kShortest) : count;
}

// Joins what `find(begin, end, flag)` gives for each part. `flag` ends up set if any part has set its own.
template <class Find>
Extremes findExtremes(u64 count, bool isShared, bool& flag, Find find) {
  if (!isShared) return find(0, count, flag);
  std::array<std::pair<Extremes, bool>, 2 * kOperationThreads> found;
  const u64 partLength = partLengthFor(count, true);
  forEachPart(count, partLength, 0.5,
              [&](u64 part, u64 begin, u64 end) { found[part].first = find(begin, end, found[part].second); });
  Extremes all = found[0].first;
  flag = false;
  for (const auto& [own, isSet] : std::span(found).first(partsOf(count, partLength))) {
    all = {std::min(all.least, own.least), std::max(all.most, own.most)};
    flag |= isSet;
  }
  return all;
}

template <class Item>
class ItemSort {
 public:
  // Items that differ only in their `indexBits` lowest bits must be in order already.
  ItemSort(Item* items, Item* spare, u32 indexBits) : sides_{items, spare}, indexBits_(indexBits) {}

  // The result is in `items`. With `isShared`, other cores help.
  void sort(u64 count, bool isShared) { sort(0, 0, count, isShared); }

 private:
  static constexpr u32 kMostDigitBits = 11;
  static constexpr u64 kLeastShared = 8192;

  void sort(int side, u64 begin, u64 count, bool mayShare) {
    const Item* items = sides_[side] + begin;
    if (count <= kMostInNetwork) return loops_.sortFew(items, count, sides_[0] + begin);
    const bool isShared = mayShare && count >= kLeastShared;
    bool falls = false;
    const auto [least, most] = findExtremes(count, isShared, falls, [&](u64 from, u64 to, bool& own) {
      const u64 overlap = from > 0;
      const Extremes found = loops_.extremes(items + from - overlap, to - from + overlap, own);
      own = !own;
      return found;
    });
    if (!falls) return moveHome(side, begin, count);

    const u64 partLength = partLengthFor(count, isShared), parts = partsOf(count, partLength);
    const u32 wanted = std::clamp<u32>(std::bit_width(count / parts / (parts > 1 ? 48 : 24)), 4, kMostDigitBits);
    const Item base = least >> indexBits_ << indexBits_;
    const u32 shift = std::max<int>(int(std::bit_width(most - base)) - int(wanted), indexBits_);
    const u64 digits = ((most - base) >> shift) + 1;
    const std::vector<u64> places = deal(side, begin, count, partLength, digits, base, shift);
    if (shift == indexBits_) return moveHome(1 - side, begin, count);

    // Neighbouring buckets that fit one network go into it together.
    const u64* ends = &places[(parts - 1) * digits];
    std::vector<Range> buckets;
    buckets.reserve(lesser(digits, count / 32));
    for (u64 digit = 0, from = 0; digit < digits; ++digit) {
      if (digit + 1 < digits && (ends[digit + 1] - from <= kJoined || ends[digit] == from)) continue;
      const Range bucket{std::exchange(from, ends[digit]), ends[digit]};
      // A bucket with much of the work needs all cores for itself.
      if (isShared && bucket.size() >= std::max(count / 8, 4 * kLeastShared)) {
        sort(1 - side, begin + bucket.begin, bucket.size(), true);
      } else {
        buckets.push_back(bucket);
      }
    }
    const auto sortBucket = [&](u64 at) { sort(1 - side, begin + buckets[at].begin, buckets[at].size(), false); };
    if (isShared) return forEachItem(buckets.size(), 4 * count / (buckets.size() + 1), sortBucket);
    for (u64 at = 0; at < buckets.size(); ++at) sortBucket(at);
  }

  // Copies the items to the other side, by their digits. Gives, for each part and digit, where its items end there.
  std::vector<u64> deal(int side, u64 begin, u64 count, u64 partLength, u64 digits, Item base, u32 shift) const {
    const Item* items = sides_[side] + begin;
    const u64 parts = partsOf(count, partLength);
    std::vector<u64> places(parts * digits);
    forEachPart(count, partLength, 1, [=, &places](u64 part, u64 from, u64 to) {
      u64 counts[1 << kMostDigitBits];
      std::fill_n(counts, digits, 0);
#pragma GCC unroll 4
      for (u64 at = from; at < to; ++at) ++counts[(items[at] - base) >> shift];
      std::copy_n(counts, digits, &places[part * digits]);
    });
    for (u64 digit = 0, next = 0; digit < digits; ++digit) {
      for (u64 part = 0; part < parts; ++part) next += std::exchange(places[part * digits + digit], next);
    }
    forEachPart(count, partLength, 2, [=, &places, target = sides_[1 - side] + begin](u64 part, u64 from, u64 to) {
      Item* next[1 << kMostDigitBits];
      for (u64 digit = 0; digit < digits; ++digit) next[digit] = target + places[part * digits + digit];
#pragma GCC unroll 4
      for (u64 at = from; at < to; ++at) {
        const Item item = items[at];
        *next[(item - base) >> shift]++ = item;
      }
      if (part + 1 < parts) return;
      for (u64 digit = 0; digit < digits; ++digit) places[part * digits + digit] = next[digit] - target;
    });
    return places;
  }

  void moveHome(int side, u64 begin, u64 count) const {
    if (side != 0) moveBytes(sides_[0] + begin, sides_[1] + begin, count * sizeof(Item));
  }

  // A network's time for each item grows with their number.
  static constexpr u64 kJoined = 256 / sizeof(Item);

  const ItemLoops<Item>& loops_ = itemLoops<Item>();
  Item* const sides_[2];
  const u32 indexBits_;
};

}  // namespace uvec
