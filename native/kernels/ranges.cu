// Copying a batch of ranges: perhaps reset, check, perhaps mark, perhaps relist, then copy, all on one stream.
//
// The unit of work is a warp's task of a few KiB: a piece of one large range, or as many consecutive smaller ranges as
// add up to that on average.
#include "ranges.h"

using namespace uvec;

namespace {

constexpr u32 kAllLanes = ~0u;
constexpr u64 kPieceBytes = 2048;
constexpr u64 kBatchBytes = 4096;
constexpr u64 kOneRange = 1ull << 44;  // in RangePlan::listed, above the count of pieces
constexpr int kWordsInFlight = 4;
constexpr int kEdgesInFlight = 4;

__device__ u32 lane() { return threadIdx.x % 32; }

template <class T>
__device__ T* global(u64 address) {
  T* pointer = reinterpret_cast<T*>(address);
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

// A range is a head and a tail of up to 32 bytes, which go a byte to a lane, and a body of aligned 16-byte words of
// the target. The aligned words of the source that the body needs all lie inside the range.
struct Cut {
  u32 head;
  u32 tail;
};

__device__ Cut cut(u64 source, u64 target, u64 bytes) {
  if (bytes <= 64) {
    const u32 head = min(u32(bytes), 32u);
    return {head, u32(bytes) - head};
  }
  const u32 shift = u32(source - target) % 16;
  const u32 head = -u32(target) % 16, tail = u32(target + bytes) % 16;
  return {head < shift ? head + 16 : head, shift != 0 && tail + shift < 16 ? tail + 16 : tail};
}

// The 16 bytes that begin `shift` bytes into `low`.
__device__ uint4 shifted(uint4 low, uint4 high, u32 shift) {
  u32 a = low.x, b = low.y, c = low.z, d = low.w, e = high.x, f = high.y;
  if (shift & 8) a = c, b = d, c = e, d = f, e = high.z, f = high.w;
  if (shift & 4) a = b, b = c, c = d, d = e, e = f;
  const u32 bits = shift % 4 * 8;
  return make_uint4(__funnelshift_r(a, b, bits), __funnelshift_r(b, c, bits), __funnelshift_r(c, d, bits),
                    __funnelshift_r(d, e, bits));
}

// By a whole warp. It starts at a cache line of the target, so that every store but the outer two fills whole lines.
__device__ void copyBody(u64 source, u64 target, u64 words) {
  const u32 shift = source % 16;
  const uint4* from = global<const uint4>(source - shift);
  uint4* to = global<uint4>(target);
  const long long lead = target / 16 % 8;
  for (long long first = lane() - lead; first < static_cast<long long>(words); first += 32 * kWordsInFlight) {
    uint4 low[kWordsInFlight]{}, high[kWordsInFlight]{};
#pragma unroll
    for (int i = 0; i < kWordsInFlight; ++i) {
      if (u64(first + 32 * i) >= words) continue;
      low[i] = __ldg(from + first + 32 * i);
      high[i] = __ldg(from + first + 32 * i + (shift != 0));
    }
#pragma unroll
    for (int i = 0; i < kWordsInFlight; ++i) {
      if (u64(first + 32 * i) < words) to[first + 32 * i] = shifted(low[i], high[i], shift);
    }
  }
}

// The last listed range that starts at or before `piece`. Each round of the search tries 32 places.
__device__ u32 findListed(const ListedRange* list, u32 count, u64 piece) {
  u32 first = 0;
  while (count > 1) {
    const u32 step = (count + 31) / 32, offset = lane() * step;
    const bool reached = offset < count && list[first + offset].firstPiece <= piece;
    const u32 skipped = (__popc(__ballot_sync(kAllLanes, reached)) - 1) * step;
    first += skipped;
    count = min(step, count - skipped);
  }
  return first;
}

// Pieces are cut at aligned addresses of the target.
__device__ u64 piecesOf(u64 target, u64 bytes) { return (target % 128 + bytes + kPieceBytes - 1) / kPieceBytes; }

__device__ void copyPiece(const ListedRange range, u64 piece) {
  const Cut edges = cut(range.source, range.target, range.bytes);
  const u64 index = piece - range.firstPiece, lead = range.target % 128, bodyEnd = range.bytes - edges.tail;
  const u64 begin = index == 0 ? edges.head : index * kPieceBytes - lead;
  const u64 end = min((index + 1) * kPieceBytes - lead, bodyEnd);
  if (begin < end) copyBody(range.source + begin, range.target + begin, (end - begin) / 16);
  if (index != 0) return;
  const u8* from = global<const u8>(range.source) + lane();
  u8* to = global<u8>(range.target) + lane();
  if (lane() < edges.head) *to = *from;
  if (lane() < edges.tail) to[bodyEnd] = from[bodyEnd];
}

struct alignas(16) BatchEntry {
  u64 source;
  u64 target;
  u64 bodyEnd;
  Cut edges;
};

// Up to 32 ranges, but for those of more than `most` bytes. `entries` is the warp's own.
__device__ void copyBatch(const RangesParams& p, u64 first, u32 count, u64 most, BatchEntry* entries) {
  ResolvedRange own{};
  if (lane() < count) own = resolveRange(p, first + lane());
  if (own.bytes > most) own.bytes = 0;
  const Cut edges = cut(own.source, own.target, own.bytes);
  __syncwarp();
  entries[lane()] = {own.source, own.target, own.bytes - edges.tail, edges};
  __syncwarp();

  for (u32 at = 0; at < count; at += kEdgesInFlight) {
    u8 heads[kEdgesInFlight], tails[kEdgesInFlight];
#pragma unroll
    for (int i = 0; i < kEdgesInFlight; ++i) {
      const BatchEntry entry = entries[at + i];
      const u8* from = global<const u8>(entry.source) + lane();
      heads[i] = lane() < entry.edges.head ? __ldg(from) : 0;
      tails[i] = lane() < entry.edges.tail ? __ldg(from + entry.bodyEnd) : 0;
    }
#pragma unroll
    for (int i = 0; i < kEdgesInFlight; ++i) {
      const BatchEntry entry = entries[at + i];
      u8* to = global<u8>(entry.target) + lane();
      if (lane() < entry.edges.head) *to = heads[i];
      if (lane() < entry.edges.tail) to[entry.bodyEnd] = tails[i];
    }
  }
  for (u32 left = __ballot_sync(kAllLanes, own.bytes > edges.head + edges.tail); left != 0; left &= left - 1) {
    const BatchEntry entry = entries[__ffs(left) - 1];
    const u32 head = entry.edges.head;
    copyBody(entry.source + head, entry.target + head, (entry.bodyEnd - head) / 16);
  }
}

// Tells whether there was room. The range is counted either way.
__device__ bool list(const RangesParams& p, u64& counter, const ResolvedRange& range) {
  const u64 before = atomicAdd(&counter, kOneRange + piecesOf(range.target, range.bytes));
  const u64 slot = before / kOneRange;
  if (slot < p.listCapacity) listOf(p)[slot] = {before % kOneRange, range.source, range.target, range.bytes};
  return slot < p.listCapacity;
}

// Fewer ranges than the list has room for can be above this share of all the large ones' bytes.
__device__ u64 relistedAbove(const RangesParams& p, const RangePlan& plan) {
  return max(plan.listed % kOneRange * kPieceBytes >> (63 - __clzll(p.listCapacity)), p.listedAbove);
}

}  // namespace

extern "C" __global__ void uvec_ranges_reset(RangesParams p) {
  if (gridIndex() == 0) resetVerdict(p);
  for (u64 word = gridIndex(); word < p.markWords; word += gridSize()) marksOf(p)[word] = 0;
}

extern "C" __global__ void __launch_bounds__(kLoneCheckThreads) uvec_ranges_check(RangesParams p) {
  __shared__ u64 warpBytes[kLoneCheckThreads / 32];
  u64 bytes = 0, firstBad = kNoRange;
  if (p.checkResets) {
    if (threadIdx.x == 0) resetVerdict(p);
    __syncthreads();
  }
#pragma unroll 4
  for (u64 index = gridIndex(); index < p.count; index += gridSize()) {
    const ResolvedRange range = resolveRange(p, index);
    if (!range.valid) firstBad = min(firstBad, index);
    if (range.bytes <= p.listedAbove) {
      bytes += range.bytes;
    } else if (!list(p, planOf(p).listed, range)) {
      planOf(p).overflowed = 1;
    }
  }
  if (firstBad != kNoRange) {
    atomicMin(&verdictOf(p).outOfBounds, firstBad);
    planOf(p).refused = 1;
  }
  for (int distance = 16; distance > 0; distance /= 2) bytes += __shfl_down_sync(kAllLanes, bytes, distance);
  if (lane() == 0) warpBytes[threadIdx.x / 32] = bytes;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (u32 warp = 1; warp < blockDim.x / 32; ++warp) bytes += warpBytes[warp];
  atomicAdd(&planOf(p).unlistedBytes, bytes);
}

// Sets a bit for every element that is to be written, a warp to a range, and notices any that was set already.
extern "C" __global__ void uvec_ranges_mark(RangesParams p) {
  for (u64 index = gridIndex() / 32; index < p.count; index += gridSize() / 32) {
    const ResolvedRange range = resolveRange(p, index);
    if (range.bytes == 0) continue;
    const u64 begin = range.targetBegin, end = begin + range.length;
    u32 taken = 0;
#pragma unroll 8
    for (u64 word = begin / 32 + lane(); word * 32 < end; word += 32) {
      const u32 bits = markBits(word, begin, end);
      taken |= atomicOr(marksOf(p) + word, bits) & bits;
    }
    if (taken == 0) continue;
    atomicMin(&verdictOf(p).overlapping, index);
    planOf(p).refused = 1;
  }
}

// If the list has overflowed, makes it anew of the largest ranges only.
extern "C" __global__ void uvec_ranges_relist(RangesParams p) {
  if (!planOf(p).overflowed) return;
  const u64 above = relistedAbove(p, planOf(p));
  for (u64 index = gridIndex(); index < p.count; index += gridSize()) {
    const ResolvedRange range = resolveRange(p, index);
    if (range.bytes > above) list(p, planOf(p).relisted, range);
  }
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, 4) uvec_ranges_copy(RangesParams p) {
  __shared__ BatchEntry entries[kBlockThreads];
  const RangePlan plan = planOf(p);
  if (plan.refused) return;

  u64 listed = plan.listed, most = p.listedAbove;
  if (plan.overflowed) {
    // There are so many large ranges that a warp for each keeps the GPU busy, if the very largest are shared out.
    const bool relisted = plan.relisted != 0 && plan.relisted / kOneRange <= p.listCapacity;
    listed = relisted ? plan.relisted : 0;
    most = relisted ? relistedAbove(p, plan) : kMostRangeBytes;
  }
  const u64 pieces = listed % kOneRange;
  // A batch is the power of two of ranges that comes nearest to kBatchBytes.
  const float fitting = __fdividef(float(p.count) * kBatchBytes, float(plan.unlistedBytes));
  const int batchBits = plan.overflowed ? 0 : 31 - __clz(u32(fminf(fmaxf(fitting * 1.4f, 1), 32)));
  const u32 batch = 1u << batchBits;
  const u64 batches = plan.overflowed || plan.unlistedBytes != 0 ? (p.count + batch - 1) >> batchBits : 0;

  // Batches differ in size, so they go first, and the pieces fill the end evenly.
  for (u64 task = gridIndex() / 32; task < batches + pieces; task += gridSize() / 32) {
    if (task < batches) {
      const u64 first = task << batchBits;
      copyBatch(p, first, min(u64{batch}, p.count - first), most, entries + threadIdx.x / 32 * 32);
    } else {
      const u64 piece = task - batches;
      copyPiece(listOf(p)[findListed(listOf(p), listed / kOneRange, piece)], piece);
    }
  }
}
