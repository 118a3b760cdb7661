// The host implementations of the kernels in indexed.cu. They need no `owners`.
#include <atomic>

#include "kernels/ops/host.h"

namespace uvec {
namespace {

// Calls body(position, index) for the positions from `begin` to `end`.
template <class Body>
void forEachIndex(const IndexedParams& p, u64 begin, u64 end, Body body) {
  withType(p.indexType, [&]<class Index>(Index) {
    if constexpr (!kIsFloat<Index>) {
      const Index* indices = elementsOf<const Index>(p.indices);
      for (u64 position = begin; position < end; ++position) body(position, u64(indices[position]));
    }
  });
}

void refuseIndex(const IndexedParams& p, u64 position) {
  if (p.verdict.bytes == 0) return;
  std::atomic_ref verdict(*elementsOf<u64>(p.verdict));
  for (u64 first = verdict.load(); position < first && !verdict.compare_exchange_weak(first, position);) {
  }
}

bool hasBeenRefused(const IndexedParams& p) {
  return p.verdict.bytes > 0 && *elementsOf<const u64>(p.verdict) != kAllInRange;
}

void hostCheckIndices(const IndexedParams& p) {
  if (p.verdict.bytes == 0) return;
  forEachPart(p.count, kTaskElements, [&](u64, u64 begin, u64 end) {
    forEachIndex(p, begin, end, [&](u64 position, u64 index) {
      if (index >= p.limit) refuseIndex(p, position);
    });
  });
}

// One word is the usual case, and too little for a call.
template <class Word>
void copyRow(Word* target, const Word* source, u64 words) {
  if (words == 1) {
    *target = *source;
  } else {
    std::copy_n(source, words, target);
  }
}

void hostGatherRows(const IndexedParams& p) {
  if (hasBeenRefused(p)) return;
  withWord(p, [&]<class Word>(Word zeros) {
    const u64 words = p.rowBytes / sizeof(Word);
    forEachPart(rowsToGather(p), partsOf(kTaskElements, words), [&](u64, u64 begin, u64 end) {
      forEachIndex(p, begin, end, [p, words, zeros](u64 position, u64 index) {
        Word* row = elementsOf<Word>(p.target) + position * words;
        if (index < p.limit) return copyRow(row, elementsOf<const Word>(p.source) + index * words, words);
        refuseIndex(p, position);
        std::fill_n(row, words, zeros);
      });
    });
  });
}

// Each thread goes through all indices in order, and writes those of its own share of the target.
void hostScatterRows(const IndexedParams& p) {
  if (hasBeenRefused(p)) return;
  withWord(p, [&]<class Word>(Word) {
    const u64 words = p.rowBytes / sizeof(Word);
    const u64 shares = std::min<u64>({partsOf(p.count * words, kTaskElements), usableCores(), 8}),
              each = partsOf(p.limit, shares);
    parallelFor(shares, shares, [&](size_t share) {
      const u64 first = lesser(share * each, p.limit), length = lesser(each, p.limit - first);
      if (words > 1) {
        return forEachIndex(p, 0, p.count, [=](u64 position, u64 index) {
          if (index - first >= length) return;
          std::copy_n(elementsOf<const Word>(p.source) + position * words, words,
                      elementsOf<Word>(p.target) + index * words);
        });
      }
      // Whose an index is cannot be predicted, so the others' elements are written to nowhere, without a branch.
      Word nowhere;
      Word* const starts[] = {&nowhere, elementsOf<Word>(p.target)};
      forEachIndex(p, 0, p.count,
                   [&starts, first, length, source = elementsOf<const Word>(p.source)](u64 position, u64 index) {
                     const u64 isOwn = index - first < length;
                     starts[isOwn][index * isOwn] = source[position];
                   });
    });
  });
}

const bool kIndexedRegistered = HostKernel::add<IndexedParams, hostCheckIndices>("uvec_check_indices") &&
                                HostKernel::add<IndexedParams, hostGatherRows>("uvec_gather_rows") &&
                                HostKernel::add<IndexedParams, hostScatterRows>("uvec_scatter_rows");

}  // namespace
}  // namespace uvec
