// Sorting one row on the host, or finding its first few. Each element becomes an item of item_sort.h, with as few bytes
// as the range of the keys allows.
#pragma once

#include <memory>

#include "kernels/ops/item_sort.h"

namespace uvec {

// Memory that is good until the next `take`. It comes from the launch's scratch memory if that has enough.
class Room {
 public:
  explicit Room(OperandSpan scratch = {}) : data_(elementsOf<u64>(scratch)), bytes_(scratch.bytes) {}

  template <class T>
  T* take(u64 count) {
    if (count * sizeof(T) <= sizeof few_) return reinterpret_cast<T*>(few_);
    if (count * sizeof(T) > bytes_) {
      own_.reset(data_ = new u64[partsOf(count * sizeof(T), 8)]);
      bytes_ = count * sizeof(T);
    }
    return reinterpret_cast<T*>(data_);
  }

 private:
  alignas(64) std::byte few_[4096];
  u64* data_;
  u64 bytes_;
  std::unique_ptr<u64[]> own_;
};

// Where the first `count` of a sorted row go. Either address may be null.
template <class Bits>
struct Sorted {
  u64 count;
  Bits* values;
  void* indices;
  u64 indexBytes;
};

template <class Bits>
class RowSort {
 public:
  // With `isShared`, other cores help.
  RowSort(KeyOrder<Bits> order, bool isShared, OperandSpan scratch = {})
      : order_(order), isShared_(isShared), room_(scratch) {}

  void sort(const Bits* row, u64 length, const Sorted<Bits>& sorted) {
    bool hasTwins = false;
    const auto [least, most] = findExtremes(length, isShared_, hasTwins, [&](u64 begin, u64 end, bool& own) {
      return loops_.extremes(order_, row + begin, end - begin, own);
    });
    const u32 keyBits = std::bit_width(most - least), indexBits = sorted.indices ? std::bit_width(length) : 0;
    if (!sorted.indices && most - least < lesser(length / 4, kMostCounted)) {
      count(row, length, least, most - least + 1, sorted.values);
    } else if (std::max(keyBits, 1u) + indexBits <= 32) {
      sortAs(loops_.narrow, row, length, {least, 0, indexBits}, sorted);
    } else {
      sortAs(loops_.wide, row, length, {least, std::max(keyBits + indexBits, 64u) - 64, indexBits}, sorted);
    }
    if (hasTwins && !sorted.indices) restoreTwins(row, length, sorted.values);
  }

 private:
  static constexpr u64 kMostCounted = 1 << 16;

  template <class Body>
  void forEach(u64 length, double nanoseconds, Body body) const {
    forEachPart(length, partLengthFor(length, isShared_), nanoseconds, body);
  }

  // For keys that lie close together.
  void count(const Bits* row, u64 length, u64 least, u64 keys, Bits* values) const {
    const u64 partLength = std::max(partLengthFor(length, isShared_), 4 * keys), parts = partsOf(length, partLength);
    std::vector<u64> ends(parts * keys);
    forEachPart(length, partLength, 1.5, [&](u64 part, u64 begin, u64 end) {
      u32 items[256];
      u64* counts = &ends[part * keys];
      for (u64 at = begin; at < end; at += std::size(items)) {
        const u64 taken = lesser(std::size(items), end - at);
        loops_.narrow.pack(order_, {least, 0, 0}, row + at, taken, 0, items);
        for (const u32 item : std::span(items, taken)) ++counts[item];
      }
    });
    for (u64 part = 1; part < parts; ++part)
      std::transform(&ends[0], &ends[0] + keys, &ends[part * keys], &ends[0], std::plus());
    std::partial_sum(&ends[0], &ends[0] + keys, &ends[0]);
    forEach(length, 0.2, [&](u64, u64 begin, u64 end) {
      for (u64 key = std::upper_bound(&ends[0], &ends[0] + keys, begin) - &ends[0]; begin < end; ++key) {
        const u64 from = std::exchange(begin, lesser(ends[key], end));
        std::fill(values + from, values + begin, Bits(order_.bitsOf(least + key)));
      }
    });
  }

  template <class Item>
  void sortAs(const PackingLoops<Bits, Item>& loops, const Bits* row, u64 length, Packing packing,
              const Sorted<Bits>& sorted) {
    Item* items = room_.take<Item>(2 * length);
    forEach(length, 0.5, [&](u64, u64 begin, u64 end) {
      loops.pack(order_, packing, row + begin, end - begin, begin, items + begin);
    });
    ItemSort(items, items + length, packing.indexBits).sort(length, isShared_);
    if (packing.dropped > 0) refine(row, items, items + length, length, packing);
    forEach(sorted.count, 0.5, [&](u64, u64 begin, u64 end) {
      if (!sorted.indices)
        return loops.unpack(order_, packing.least, items + begin, end - begin, sorted.values + begin);
      void* indices = static_cast<std::byte*>(sorted.indices) + begin * sorted.indexBytes;
      itemLoops<Item>().positions(items + begin, end - begin, packing.indexBits, sorted.indexBytes, indices);
      for (u64 at = begin; sorted.values && at < end; ++at) sorted.values[at] = row[positionIn(items[at], packing)];
    });
  }

  static u64 positionIn(u64 item, Packing packing) { return item & ((u64{1} << packing.indexBits) - 1); }

  // Sorts each run of items whose keys have differed only in the bits that were dropped.
  template <class Item>
  void refine(const Bits* row, Item* items, Item* spare, u64 length, Packing packing) const {
    const u32 bits = packing.indexBits, left = std::max(packing.dropped + bits, 64u) - 64;
    const auto continues = [&](u64 at) { return at > 0 && at < length && items[at] >> bits == items[at - 1] >> bits; };
    // The runs' ends are found first, since refining changes the items.
    const u64 partLength = partLengthFor(length, isShared_);
    std::vector<u64> starts;
    for (u64 at = 0; at < length; at += partLength) {
      while (continues(at)) ++at;
      starts.push_back(at);
    }
    starts.push_back(length);
    forEachItem(starts.size() - 1, partLength, [&](u64 part) {
      for (u64 begin = starts[part], end; begin < starts[part + 1]; begin = end) {
        for (end = begin + 1; end < starts[part + 1] && continues(end);) ++end;
        if (end - begin == 1) continue;
        for (Item& item : std::span(items + begin, items + end)) {
          const u64 position = positionIn(item, packing), key = order_(row[position]) - packing.least;
          item = (key & ((u64{1} << packing.dropped) - 1)) >> left << bits | position;
        }
        ItemSort(items + begin, spare + begin, bits).sort(end - begin, false);
        if (left > 0) refine(row, items + begin, spare + begin, end - begin, {packing.least, left, bits});
      }
    });
  }

  // The sort is stable, so zeros and NaNs get their own bits back, in the order that they had.
  void restoreTwins(const Bits* row, u64 length, Bits* values) const {
    const auto firstWith = [&](auto key) {
      return std::partition_point(values, values + length, [&](Bits bits) { return order_(bits) < key; });
    };
    const auto zero = order_(0), nan = order_(KeyOrder<Bits>::kSign - 1);
    Bits *zeros = firstWith(zero), *nans = firstWith(nan);
    for (const Bits bits : std::span(row, length)) {
      if (order_(bits) == zero) *zeros++ = bits;
      if (order_(bits) == nan) *nans++ = bits;
    }
  }

  const ElementLoops<Bits>& loops_ = elementLoops<Bits>();
  const KeyOrder<Bits> order_;
  const bool isShared_;
  Room room_;
};

// Finds a row's first few without sorting it all. Of the best keys of many interleaved groups, the one in the place
// `count` is a bound: at least so many elements reach it, and usually not many more.
template <class Bits>
class RowSelection {
 public:
  RowSelection(Type type, bool isReversed, bool isShared)
      : best_(type, !isReversed), isShared_(isShared), sort_({type, isReversed}, false) {}

  static bool pays(u64 length, u64 count) { return length > 64 && count <= length / 8; }

  void select(const Bits* row, u64 length, const Sorted<Bits>& sorted) {
    const u64 count = sorted.count, groups = roundUp(lesser(3 * count, length / 4), 16);
    const u64 partLength = std::max({partLengthFor(length, isShared_), lesser(8 * groups, length), u64{16384}});
    const u64 bound = boundOf(row, length, partLength, groups, count);
    found_.resize(partsOf(length, partLength));
    forEachPart(length, partLength, 0.3,
                [&](u64 part, u64 begin, u64 end) { collect(row, begin, end, bound, count, found_[part]); });
    std::vector<u64>& positions = found_[0];
    for (const auto& more : std::span(found_).subspan(1)) positions.insert(positions.end(), more.begin(), more.end());
    Bits* candidates = elements_.take<Bits>(positions.size());
    for (u64 at = 0; at < positions.size(); ++at) candidates[at] = row[positions[at]];
    u64* places = places_.take<u64>(count);
    sort_.sort(candidates, positions.size(), {count, sorted.values, places, 8});
    for (u64 at = 0; at < count; ++at)
      storeIndex({toAddress(sorted.indices), 0}, sorted.indexBytes, at, positions[places[at]]);
  }

 private:
  u64 boundOf(const Bits* row, u64 length, u64 partLength, u64 groups, u64 count) {
    // A long row has more groups, so that a call of `raise` has enough to do.
    const u64 width = std::max(groups, lesser(roundUp(partLength / 64, 64), 256) * (length >= 4096));
    const u64 all = partsOf(length, partLength) * width;
    Bits* maxima = elements_.take<Bits>(2 * all);
    forEachPart(length, partLength, 0.3, [&](u64 part, u64 begin, u64 end) {
      std::fill_n(maxima + part * width, width, 0);
      for (u64 at = begin; at < end; at += width)
        loops_.raise(best_, row + at, lesser(width, end - at), maxima + part * width);
    });
    if (count == 1) return *std::max_element(maxima, maxima + all);
    keys_.sort(maxima, all, {all, maxima + all, nullptr, 0});
    return maxima[2 * all - count];
  }

  // Of the elements that only reach the bound, no more than `ties` can be among the first.
  void collect(const Bits* row, u64 begin, u64 end, u64 bound, u64 ties, std::vector<u64>& positions) const {
    u64 words[16];
    positions.clear();
    for (u64 first = begin; first < end && (ties > 0 || bound < KeyOrder<Bits>::kLargest);
         first += kWordBits * std::size(words)) {
      const u64 taken = lesser(kWordBits * std::size(words), end - first);
      if (loops_.markFrom(best_, row + first, taken, bound + (ties == 0), words) == 0) continue;
      for (u64 at = 0; at < taken; at += kWordBits) {
        for (u64 word = words[at / kWordBits]; word != 0; word &= word - 1) {
          const u64 position = first + at + std::countr_zero(word);
          const bool isTie = best_(row[position]) == bound;
          if (!isTie || ties > 0) positions.push_back(position);
          ties -= isTie && ties > 0;
        }
      }
    }
  }

  const ElementLoops<Bits>& loops_ = elementLoops<Bits>();
  const KeyOrder<Bits> best_;  // gives the first elements the largest keys
  const bool isShared_;
  RowSort<Bits> sort_, keys_{{Type::uint8, false}, false};
  Room elements_, places_;
  std::vector<std::vector<u64>> found_;
};

}  // namespace uvec
