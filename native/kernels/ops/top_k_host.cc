// The host implementations of the kernels of top_k.cuh, for the emulator. The CPU itself selects in row_sort.h.
#include "kernels/ops/host.h"

namespace uvec {
namespace {

template <class Bits>
void hostMaxima(const MaximaParams& p) {
  const KeyOrder<Bits> order(p.type, p.isReversed);
  const u64 runs = partsOf(p.length, p.fanOut);
  forEachItem(p.rows * runs, p.fanOut, [&](u64 run) {
    const u64 begin = run % runs * p.fanOut;
    bool hasTwins = false;
    const Bits* source = elementsOf<const Bits>(p.source) + run / runs * p.length + begin;
    elementsOf<Bits>(p.maxima)[run] =
        elementLoops<Bits>().extremes(order, source, lesser(p.fanOut, p.length - begin), hasTwins).most;
  });
}

struct Candidate {
  u64 key, node;

  // The better comes first.
  bool operator<(const Candidate& other) const { return key != other.key ? key > other.key : node < other.node; }
};

template <class Bits>
void hostTopK(const TopKParams& p) {
  const KeyOrder<Bits> order(p.type, p.isReversed);
  forEachItem(p.rows, p.length, [&](u64 row) {
    const Bits* source = elementsOf<const Bits>(p.source) + row * p.length;
    std::vector<Candidate> kept{{0, 0}}, candidates;
    for (u64 level = p.topLevel + 1; level-- > 0; kept.swap(candidates)) {
      u64 length = p.length;
      for (u64 below = 0; below < level; ++below) length = partsOf(length, p.fanOut);
      const Bits* nodes =
          level == 0 ? source : reinterpret_cast<const Bits*>(p.levels.address + p.offsets[level]) + row * length;
      const u64 children = level == p.topLevel ? length : p.fanOut;
      candidates.clear();
      for (const Candidate& parent : kept) {
        for (u64 node = parent.node * children; node < lesser((parent.node + 1) * children, length); ++node) {
          candidates.push_back({level == 0 ? order(nodes[node]) : nodes[node], node});
        }
      }
      std::partial_sort(candidates.begin(), candidates.begin() + p.k, candidates.end());
      candidates.resize(p.k);
    }
    if (p.k > kMostRanked) std::ranges::sort(kept, {}, &Candidate::node);
    for (u64 place = 0; place < p.k; ++place) {
      elementsOf<Bits>(p.values)[row * p.k + place] = source[kept[place].node];
      storeIndex(p.indices, p.indexBytes, row * p.k + place, kept[place].node);
    }
  });
}

template <class Bits>
void hostOpenRuns(const TakeParams& p) {
  forEachItem(p.rows * p.k * p.fanOut, 4, [&](u64 at) { openRun<Bits>(p, at); });
}

template <class Bits>
void hostTake(const TakeParams& p) {
  forEachItem(p.rows * p.k, 4, [&](u64 at) { takeChosen<Bits>(p, at); });
}

#define UVEC_ADD_TOP_K(width, Bits)                                                \
  HostKernel::add<MaximaParams, hostMaxima<Bits>>("uvec_maxima_" #width) &&        \
      HostKernel::add<TopKParams, hostTopK<Bits>>("uvec_top_k_" #width) &&         \
      HostKernel::add<TakeParams, hostOpenRuns<Bits>>("uvec_open_runs_" #width) && \
      HostKernel::add<TakeParams, hostTake<Bits>>("uvec_take_" #width) &&
const bool kTopKRegistered = UVEC_WIDTHS(UVEC_ADD_TOP_K) true;

}  // namespace
}  // namespace uvec
