// The host implementation of the kernels of ranking.cuh.
#include <cmath>

#include "kernels/ops/host.h"
#include "kernels/ops/ranking.h"

namespace uvec {
namespace {

struct Alone {
  static constexpr u32 thread = 0, size = 1;

  void sync() const {}
  bool any(bool holds) const { return holds; }
  u32 widest(u32 count) const { return count; }
  u32 add(u32& count, u32 more) const { return std::exchange(count, count + more); }
  void raise(u64& largest, u32 value) const { largest = std::max<u64>(largest, value); }
  double sumOfLanes(double value, u32) const { return value; }
  void sort(Candidate* list, u32 length) const { std::sort(list, list + length); }
};

template <class Element>
void hostRank(const RankParams& p) {
  const u64 cost = p.isMerging ? p.room : 16 * u64{p.sliceGroups} + (p.count + 1) * (4 * u64{p.k} + 64);
  const u64 tasks = tasksOf(p), each = partsOf(16384, cost);
  forEachItem(partsOf(tasks, each), lesser(each, tasks) * cost / 2, [&](u64 item) {
    std::vector<Candidate> list(p.room);
    u32 filled = 0;
    for (u64 task = item * each; task < lesser((item + 1) * each, tasks); ++task)
      Ranking<Element, Alone>(p, {}, list.data(), filled, task).run();
  });
}

#define UVEC_ADD_RANK(name, T) HostKernel::add<RankParams, hostRank<T>>("uvec_rank_" #name) &&
const bool kRankRegistered = UVEC_OPERAND_TYPES(UVEC_ADD_RANK) true;

}  // namespace
}  // namespace uvec
