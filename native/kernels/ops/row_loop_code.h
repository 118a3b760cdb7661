// The code of row_loops.h. A file in sets/ defines kVectorBytes, and then includes this.
// It calls no function that other files have too, since the linker might keep the copy for another processor.
#pragma once

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#include <type_traits>
#include <utility>

#include "kernels/ops/row_loops.h"

namespace uvec {
namespace {

// A bitonic network, whose items stay in registers if the processor has enough.
template <class Item>
struct Network {
  static constexpr size_t kLanes = kVectorBytes / sizeof(Item), kMostUnrolled = kVectorBytes == 64 ? 16 : 8;
  typedef Item Vector __attribute__((vector_size(kVectorBytes)));
  using Lanes = std::make_index_sequence<kLanes>;

  template <size_t flips, size_t... lane>
  static Vector flipped(Vector v, std::index_sequence<lane...>) {
    return Vector{v[lane ^ flips]...};
  }

  template <size_t... lane>
  static constexpr Vector numbers(std::index_sequence<lane...>) {
    return Vector{lane...};
  }

  static void order(Vector& low, Vector& high) {
    const Vector lesser = low < high ? low : high;
    high = low < high ? high : low;
    low = lesser;
  }

  // Orders each lane with the one whose number differs in `flips`. Of the two, the one with `bit` gets the larger.
  template <size_t flips, size_t bit>
  static Vector ordered(Vector v) {
    Vector other = flipped<flips>(v, Lanes{});
    order(v, other);
    return (numbers(Lanes{}) & bit) != 0 ? other : v;
  }

  template <size_t half>
  static Vector merged(Vector v) {
    if constexpr (half == 0)
      return v;
    else
      return merged<half / 2>(ordered<half, half>(v));
  }

  template <size_t run = kLanes>
  static Vector sorted(Vector v) {
    if constexpr (run == 1)
      return v;
    else
      return merged<run / 4>(ordered<run - 1, run / 2>(sorted<run / 2>(v)));
  }

  template <size_t count>
  static void mergeBitonic(Vector* all) {
    if constexpr (count == 1) {
      all[0] = merged<kLanes / 2>(all[0]);
    } else {
      for (size_t at = 0; at < count / 2; ++at) order(all[at], all[at + count / 2]);
      mergeBitonic<count / 2>(all);
      mergeBitonic<count / 2>(all + count / 2);
    }
  }

  // The first step pairs each item with its mirror image. The upper half then lies reversed, which is bitonic too.
  template <size_t count>
  static void fold(Vector* all) {
    Vector upper[count / 2];
    for (size_t at = 0; at < count / 2; ++at) upper[at] = flipped<kLanes - 1>(all[count - 1 - at], Lanes{});
    for (size_t at = 0; at < count / 2; ++at) order(all[at], all[count / 2 + at] = upper[at]);
  }

  template <size_t count>
  static void sortInline(Vector* all) {
    if constexpr (count == 1) {
      all[0] = sorted(all[0]);
    } else {
      sortInline<count / 2>(all);
      sortInline<count / 2>(all + count / 2);
      fold<count>(all);
      mergeBitonic<count / 2>(all);
      mergeBitonic<count / 2>(all + count / 2);
    }
  }

  template <size_t count>
  [[gnu::noinline, gnu::flatten]] static void merge(Vector* all) {
    if constexpr (count <= kMostUnrolled) {
      mergeBitonic<count>(all);
    } else {
      for (size_t at = 0; at < count / 2; ++at) order(all[at], all[at + count / 2]);
      merge<count / 2>(all);
      merge<count / 2>(all + count / 2);
    }
  }

  template <size_t count>
  [[gnu::noinline, gnu::flatten]] static void sortWhole(Vector* all) {
    sortInline<count>(all);
  }

  static void pad(Vector* all, size_t used, size_t count) {
    for (size_t at = used; at < count; ++at) all[at] = ~Vector{};
  }

  // Of `count` vectors, the first `used` have items. It pads the others as far as it needs them.
  template <size_t count>
  static void sort(Vector* all, size_t used) {
    if constexpr (count > 1) {
      if (used <= count / 2) return sort<count / 2>(all, used);
    }
    if constexpr (count <= 4) {
      pad(all, used, count);
      sortWhole<count>(all);
    } else {
      sort<count / 2>(all, count / 2);
      sort<count / 2>(all + count / 2, used - count / 2);
      pad(all, used, count);
      fold<count>(all);
      merge<count / 2>(all);
      merge<count / 2>(all + count / 2);
    }
  }

  static void sortFew(const Item* items, size_t count, Item* target) {
    if (count == 0) return;
    Vector all[kMostInNetwork / kLanes];
    const size_t whole = count / kLanes, rest = count % kLanes;
    for (size_t at = 0; at < whole; ++at) __builtin_memcpy(&all[at], items + at * kLanes, sizeof(Vector));
    if (rest > 0) all[whole] = loadPart(items + whole * kLanes, rest);
    sort<kMostInNetwork / kLanes>(all, whole + (rest > 0));
    for (size_t at = 0; at < whole; ++at) __builtin_memcpy(target + at * kLanes, &all[at], sizeof(Vector));
    if (rest > 0) storePart(target + whole * kLanes, rest, all[whole]);
  }

#if defined(__AVX512BW__)
  static __mmask64 bytesOf(size_t count) { return (u64{1} << count * sizeof(Item)) - 1; }
  static Vector loadPart(const Item* items, size_t count) {
    return Vector(_mm512_mask_loadu_epi8(_mm512_set1_epi8(-1), bytesOf(count), items));
  }
  static void storePart(Item* items, size_t count, Vector v) {
    _mm512_mask_storeu_epi8(items, bytesOf(count), __m512i(v));
  }
#else
  static Vector loadPart(const Item* items, size_t count) {
    Vector v;
    for (size_t lane = 0; lane < kLanes; ++lane) v[lane] = lane < count ? items[lane] : ~Item{0};
    return v;
  }
  static void storePart(Item* items, size_t count, Vector v) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      if (lane < count) items[lane] = v[lane];
    }
  }
#endif
};

template <class Item>
constexpr ItemLoops<Item> kItemLoops = {
    .sortFew = Network<Item>::sortFew,
    .extremes =
        [](const Item* items, size_t count, bool& isSorted) {
          Item least = items[0], most = least, falls = 0;
          for (size_t at = 1; at < count; ++at) {
            least = items[at] < least ? items[at] : least;
            most = items[at] > most ? items[at] : most;
            falls |= items[at] < items[at - 1];
          }
          isSorted = falls == 0;
          return Extremes{least, most};
        },
    .positions =
        [](const Item* items, size_t count, u32 indexBits, u64 indexBytes, void* target) {
          const Item mask = (u64{1} << indexBits) - 1;
          if (indexBytes == 8) {
            for (size_t at = 0; at < count; ++at) static_cast<u64*>(target)[at] = items[at] & mask;
          } else {
            for (size_t at = 0; at < count; ++at) static_cast<u32*>(target)[at] = items[at] & mask;
          }
        },
};

template <class Bits, class Item>
constexpr PackingLoops<Bits, Item> kPackingLoops = {
    .pack =
        [](KeyOrder<Bits> order, Packing packing, const Bits* elements, size_t count, u64 first, Item* items) {
          const typename KeyOrder<Bits>::Key least = packing.least;
          const Item step = packing.indexBits > 0;
          Item position = step * first;
          for (size_t at = 0; at < count; ++at, position += step)
            items[at] = Item((order(elements[at]) - least) >> packing.dropped) << packing.indexBits | position;
        },
    .unpack =
        [](KeyOrder<Bits> order, u64 least, const Item* items, size_t count, Bits* elements) {
          using Key = typename KeyOrder<Bits>::Key;
          for (size_t at = 0; at < count; ++at) elements[at] = order.bitsOf(Key(items[at]) + Key(least));
        },
};

// Each flag is 0 or 255.
u64 wordOf(const u8 (&flags)[kWordBits]) {
  u64 word = 0;
#if defined(__SSE2__)
  for (size_t at = 0; at < kWordBits; at += 16)
    word |= u64(_mm_movemask_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(flags + at)))) << at;
#else
  for (size_t at = 0; at < kWordBits; at += 8) {
    u64 eight;
    __builtin_memcpy(&eight, flags + at, 8);
    word |= ((eight & 0x8040201008040201) * 0x0101010101010101) >> 56 << at;
  }
#endif
  return word;
}

u64 mark(size_t count, u64* words, auto isSet) {
  u64 marked = 0;
  for (size_t first = 0; first < count; first += kWordBits) {
    u8 flags[kWordBits] = {};
    if (count - first >= kWordBits) {
      for (size_t at = 0; at < kWordBits; ++at) flags[at] = -u8(isSet(first + at));
    } else {
      for (size_t at = 0; at < count % kWordBits; ++at) flags[at] = -u8(isSet(first + at));
    }
    marked += __builtin_popcountll(*words++ = wordOf(flags));
  }
  return marked;
}

// Gives the end of what it has stored.
template <class Bits>
Bits* compactWord(const Bits* elements, u64 first, u64 word, Bits* target) {
#if defined(__AVX512F__)
  if (sizeof(Bits) >= 4 && __builtin_popcountll(word) > 6) {
    typedef Bits Vector __attribute__((vector_size(64)));
    constexpr size_t kLanes = 64 / sizeof(Bits);
    for (size_t at = 0; sizeof(Bits) >= 4 && at < kWordBits; at += kLanes) {
      const unsigned bits = word >> at & (~u64{0} >> (64 - kLanes)), count = __builtin_popcount(bits);
      Vector positions;
      for (size_t lane = 0; lane < kLanes; ++lane) positions[lane] = lane;
      __m512i values = __m512i(positions + Bits(first + at));
      if constexpr (sizeof(Bits) == 4) {
        if (elements) values = _mm512_maskz_loadu_epi32(bits, elements + at);
        _mm512_mask_storeu_epi32(target, (1u << count) - 1, _mm512_maskz_compress_epi32(bits, values));
      } else {
        if (elements) values = _mm512_maskz_loadu_epi64(bits, elements + at);
        _mm512_mask_storeu_epi64(target, (1u << count) - 1, _mm512_maskz_compress_epi64(bits, values));
      }
      target += count;
    }
    return target;
  }
#endif
  if (elements && ~word == 0)
    return static_cast<Bits*>(__builtin_memcpy(target, elements, kWordBits * sizeof(Bits))) + kWordBits;
  for (; word != 0; word &= word - 1)
    *target++ = elements ? elements[__builtin_ctzll(word)] : first + __builtin_ctzll(word);
  return target;
}

template <class Bits>
constexpr ElementLoops<Bits> kElementLoops = {
    .extremes =
        [](KeyOrder<Bits> order, const Bits* elements, size_t count, bool& hasTwins) {
          typename KeyOrder<Bits>::Key least = ~0ull >> (sizeof(Bits) == 8 ? 0 : 32), most = 0, twins = 0;
          for (size_t at = 0; at < count; ++at) {
            const auto key = order(elements[at]);
            least = key < least ? key : least;
            most = key > most ? key : most;
            twins |= order.isTwin(elements[at]);
          }
          hasTwins = twins != 0;
          return Extremes{least, most};
        },
    .outermost =
        [](Type type, const Bits* elements, size_t count) {
          using Signed = std::make_signed_t<Bits>;
          constexpr Bits kSign = KeyOrder<Bits>::kSign;
          const Bits magnitude = type >= Type::float16 ? kSign - 1 : 0,
                     flip = magnitude == 0 && u64(type) % 2 == 1 ? kSign : 0;
          // It undoes itself.
          const auto ranked = [=](Bits bits) -> Bits { return bits ^ flip ^ (Signed(bits) < 0 ? magnitude : 0); };
          Signed least = ranked(elements[0]), most = least;
          for (size_t at = 0; at < count; ++at) {
            const Signed rank = ranked(elements[at]);
            least = rank < least ? rank : least;
            most = rank > most ? rank : most;
          }
          return Extremes{ranked(least), ranked(most)};
        },
    .narrow = kPackingLoops<Bits, u32>,
    .wide = kPackingLoops<Bits, u64>,
    .raise =
        [](KeyOrder<Bits> order, const Bits* elements, size_t count, Bits* maxima) {
          for (size_t at = 0; at < count; ++at) {
            const Bits key = order(elements[at]);
            maxima[at] = key > maxima[at] ? key : maxima[at];
          }
        },
    .markFrom =
        [](KeyOrder<Bits> order, const Bits* elements, size_t count, u64 leastKey, u64* words) {
          const typename KeyOrder<Bits>::Key least = leastKey;
          return mark(count, words, [=](size_t at) { return order(elements[at]) >= least; });
        },
    .markNonzero =
        [](const Bits* elements, size_t count, Bits valueBits, u64* words) {
          return mark(count, words, [=](size_t at) { return Bits(elements[at] & valueBits) != 0; });
        },
    .markChanges =
        [](KeyOrder<Bits> order, const Bits* elements, size_t count, u64* words) {
          return mark(count, words, [=](size_t at) { return order(elements[at]) != order((elements - 1)[at]); });
        },
    .compact =
        [](const Bits* elements, u64 first, const u64* words, size_t count, Bits* target) {
          for (size_t at = 0; at < count; at += kWordBits, ++words) {
            if (*words != 0) target = compactWord(elements ? elements + at : nullptr, first + at, *words, target);
          }
        },
};

constexpr RowLoops kRows = {kItemLoops<u32>,    kItemLoops<u64>,    kElementLoops<u8>,
                            kElementLoops<u16>, kElementLoops<u32>, kElementLoops<u64>};

}  // namespace
}  // namespace uvec
