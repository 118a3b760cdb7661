// The innermost loops of sorting and selecting on the host. sets/ has them for each kind of processor.
#pragma once

#include <cstddef>

#include "kernels/ops/elements.h"

namespace uvec {

// A sorting network takes up to so many items.
constexpr size_t kMostInNetwork = 256;
constexpr size_t kWordBits = 64;

struct Extremes {
  u64 least, most;
};

// An item has the bits of a key, less `least` and without the `dropped` lowest, above `indexBits` of its position.
struct Packing {
  u64 least;
  u32 dropped, indexBits;
};

// `Item` is u32 or u64.
template <class Item>
struct ItemLoops {
  // `target` may be `items`.
  void (*sortFew)(const Item* items, size_t count, Item* target);
  Extremes (*extremes)(const Item* items, size_t count, bool& isSorted);
  // Stores the positions as indices of `indexBytes`.
  void (*positions)(const Item* items, size_t count, u32 indexBits, u64 indexBytes, void* target);
};

template <class Bits, class Item>
struct PackingLoops {
  // The first element has the position `first`.
  void (*pack)(KeyOrder<Bits>, Packing, const Bits* elements, size_t count, u64 first, Item* items);
  // For items that have all of their keys and no position.
  void (*unpack)(KeyOrder<Bits>, u64 least, const Item* items, size_t count, Bits* elements);
};

// The functions that fill `words` give each element a bit, and return how many of those are set.
template <class Bits>
struct ElementLoops {
  // Of the keys. It sets `hasTwins` if it finds -0 or NaN, whose keys do not tell their bits.
  Extremes (*extremes)(KeyOrder<Bits>, const Bits* elements, size_t count, bool& hasTwins);
  // The bits of the least and of the largest element, where a NaN lies beyond the infinity of its sign.
  Extremes (*outermost)(Type, const Bits* elements, size_t count);
  PackingLoops<Bits, u32> narrow;
  PackingLoops<Bits, u64> wide;
  // Raises each of `maxima` to the key of the element at its index.
  void (*raise)(KeyOrder<Bits>, const Bits* elements, size_t count, Bits* maxima);
  u64 (*markFrom)(KeyOrder<Bits>, const Bits* elements, size_t count, u64 leastKey, u64* words);
  u64 (*markNonzero)(const Bits* elements, size_t count, Bits valueBits, u64* words);
  // Those whose keys differ from that of the element before them, which must exist.
  u64 (*markChanges)(KeyOrder<Bits>, const Bits* elements, size_t count, u64* words);
  // Copies the marked ones of `count` elements, or without any their positions from `first` on.
  void (*compact)(const Bits* elements, u64 first, const u64* words, size_t count, Bits* target);
};

struct RowLoops : ItemLoops<u32>,
                  ItemLoops<u64>,
                  ElementLoops<u8>,
                  ElementLoops<u16>,
                  ElementLoops<u32>,
                  ElementLoops<u64> {};

extern const RowLoops kBaselineRows, kAvx2Rows, kAvx512Rows;

}  // namespace uvec
