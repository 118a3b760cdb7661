// What `equals` and `hash` add up, one term for every eight bytes. The GPU and the host share this code.
#pragma once

#include "params.h"

namespace uvec {

// Up to eight bytes, the first lowest.
UVEC_SHARED u64 loadWord(u64 address, u64 bytes) {
  if (bytes >= 8 && address % 8 == 0) return *reinterpret_cast<const u64*>(address);
  u64 word = 0;
  for (u64 i = 0; i < 8 && i < bytes; ++i) word |= u64{*reinterpret_cast<const u8*>(address + i)} << 8 * i;
  return word;
}

// A bijection that spreads every bit over all, with the multipliers of SplitMix64.
UVEC_SHARED u64 scramble(u64 x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
  x = (x ^ x >> 27) * 0x94d049bb133111ebull;
  return x ^ x >> 31;
}

UVEC_SHARED u64 digestTerm(const DigestParams& p, u64 index) {
  const u64 at = index * 8;
  u64 word = loadWord(p.first.address + at, p.first.bytes - at);
  if (p.second.address) word ^= loadWord(p.second.address + at, p.first.bytes - at);
  if (p.maskPeriod) word &= loadWord(p.result.address + 8 + at % p.maskPeriod, 8);
  return p.second.address ? word != 0 : scramble(word ^ scramble(index + 1));
}

}  // namespace uvec
