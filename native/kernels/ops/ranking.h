// The second half of `nearest`, for a GPU's block and for a thread of the host. The keys of the tiles only tell which
// rows may be among the best. Those are scored directly, in doubles, so no result depends on how the tiles have
// rounded.
#pragma once

#include "kernels/ops/numbers.h"
#include "kernels/ops/products.h"

// Unrolling these loops would only make a first use slower.
#ifdef __CUDACC__
#define UVEC_ROLLED _Pragma("unroll 1")
#else
#define UVEC_ROLLED
#endif

namespace uvec {

// The better of two has the larger rank. That of a NaN is 1, and that of no row is 0.
struct alignas(kCandidateBytes) Candidate {
  u64 rank, row;

  UVEC_SHARED bool operator<(const Candidate& other) const {
    return rank != other.rank ? rank > other.rank : row < other.row;
  }
};

// It rises with the number, and is above 1.
template <class Bits, class Float>
UVEC_SHARED Bits risingBits(Float value) {
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  const Bits bits = bitCast<Bits>(value + Float{0});
  return bits & kSign ? ~bits : bits | kSign;
}

template <class Float, class Bits>
UVEC_SHARED Float fromRisingBits(Bits bits) {
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  return bitCast<Float>(bits & kSign ? bits ^ kSign : Bits(~bits));
}

UVEC_SHARED u32 tasksOf(const RankParams& p) { return p.isMerging ? p.m : p.m * p.slices; }

// A team has `thread` and `size`, and the atomic `add` and `raise`. Several teams may keep in step, and then all their
// threads call `sync`, `any`, `widest`, `sumOfLanes` and `sort` together.
template <class Element, class Team>
class Ranking {
 public:
  // `list` and `filled` are the team's own. `task` is below `tasksOf(params)`.
  UVEC_SHARED Ranking(const RankParams& params, Team team, Candidate* list, u32& filled, u32 task)
      : p(params), team_(team), list_(list), filled_(filled), task_(task) {}

  UVEC_SHARED void run() {
    const u32 kept = p.isMerging ? merge() : search();
    UVEC_ROLLED
    for (u32 place = team_.thread; place < p.count; place += team_.size) {
      const Candidate best = place < kept ? list_[place] : Candidate{};
      if (isSlice_) {
        elementsOf<Candidate>(p.found)[u64{task_} * p.count + place] = best;
      } else {
        write(u64{query_} * p.count + place, best);
      }
    }
    team_.sync();
  }

 private:
  struct alignas(8) Best {
    float first, second;
  };

  struct Sums {
    double sum, squares;  // the latter of the row
  };
  static constexpr bool kIsWide = sizeof(Element) == 8;

  UVEC_SHARED static float infinity() { return bitCast<float>(0x7f800000u); }
  UVEC_SHARED bool isDistance() const { return p.keyForm >= kExpandedKey; }
  UVEC_SHARED bool isListed() const { return p.list.bytes > 0; }
  UVEC_SHARED u64 rowCount() const { return isListed() ? *elementsOf<const u64>(p.listed) : p.n; }
  UVEC_SHARED u64 rowAt(u64 place) const { return isListed() ? elementsOf<const u32>(p.list)[place] : place; }
  UVEC_SHARED Best bestOf(u32 group) const { return elementsOf<const Best>(p.bests)[u64{query_} * allGroups_ + group]; }

  // These two sort the best rows into the list, and give their number.
  UVEC_SHARED u32 search() {
    queryScale_ = scaleOf(p.queries, query_, p.k);
    squares_ = sumsWith(p.queries, query_, p.k, queryScale_).squares;
    scaledNorm_ = sqrt(squares_);
    norm_ = kIsWide ? scaledNorm_ / queryScale_ : scaledNorm_;
    guessThreshold();
    u32 kept = 0;
    for (bool isLeft = true; isLeft;) {
      if (team_.thread == 0) filled_ = kept;
      team_.sync();
      collect();
      isLeft = team_.any(group_ < groups_);
      const u32 filled = lesser(filled_, p.room);
      score(kept, filled);
      team_.sort(list_, filled);
      kept = lesser(filled, p.count);
      if (kept == p.count) raiseThreshold(list_[kept - 1]);
    }
    return kept;
  }

  UVEC_SHARED u32 merge() {
    const u32 all = p.slices * p.count;
    UVEC_ROLLED
    for (u32 at = team_.thread; at < all; at += team_.size)
      list_[at] = elementsOf<const Candidate>(p.found)[query_ * all + at];
    team_.sort(list_, all);
    return p.count;
  }

  // How far a key may be from the one that its row's rounded score stands for. It is NaN or infinite if nothing is
  // known.
  UVEC_SHARED float slackOf(float key, float reach) const {
    constexpr float kKeyError = 0x1p-16f;
    const float error = bitCast<float>(p.error), own = float(norm_) + kTinyNorm, other = fabsf(reach) + kTinyNorm;
    if (!(own < kWildNorm && other < kWildNorm)) return infinity();
    if (p.keyForm == kDirectKey) return (error + kKeyError) * (fabsf(key) + kTinyNorm * kTinyNorm);
    if (p.keyForm == kDotKey) return (error + kKeyError) * own * other;
    // The norms are summed from the whole elements, which tensor cores have not cut.
    const float normError = fminf(error, float(p.k) * 0x1p-23f) + kKeyError;
    if (p.keyForm == kCosineKey) return (error + normError + kKeyError) * own;
    return 2 * (error + kKeyError) * own * other + normError * other * other + 0x1p-21f * own * own;
  }

  // Each slot gets a key that some row of its groups surely reaches. So `count` rows reach that of the `count`th slot.
  UVEC_SHARED void guessThreshold() {
    UVEC_ROLLED
    for (u32 slot = team_.thread; slot < p.slots; slot += team_.size) list_[slot] = {0, slot};
    team_.sync();
    // With few slots, all groups of a thread have the same one.
    float largest = kNoKey;
    UVEC_ROLLED
    for (u32 group = group_; group < groups_; group += team_.size) {
      const float key = bestOf(group).first, reach = elementsOf<const float>(p.reaches)[group],
                  slack = slackOf(key, reach);
      largest = fmaxf(largest, key - slack);
      const float most = slack < infinity() ? key + slack : infinity();
      if (most > most_) bestGroup_ = group;
      others_ = fmaxf(others_, fminf(most, most_));
      most_ = fmaxf(most_, most);
      if (p.slots <= team_.size && group + team_.size < groups_) continue;
      if (largest > kNoKey / 2) team_.raise(list_[group & (p.slots - 1)].rank, risingBits<u32>(largest));
      largest = kNoKey;
    }
    team_.sort(list_, p.slots);
    if (p.count <= p.slots && list_[p.count - 1].rank) threshold_ = fromRisingBits<float>(u32(list_[p.count - 1].rank));
  }

  UVEC_SHARED void raiseThreshold(Candidate last) {
    // All rows tie for a query with a NaN, and but for a distance also for one of zeros.
    const bool isFlat =
        squares_ != squares_ ? last.rank == 1 : squares_ == 0 && !isDistance() && last.rank == risingBits<u64>(0.0);
    if (isFlat && (last.rank == 1 || !kIsWide)) lastRow_ = last.row;
    if (last.rank <= 1) return;
    const double value = fromRisingBits<double>(last.rank);
    const double key = p.keyForm == kCosineKey ? value * norm_ : p.keyForm == kExpandedKey ? value + squares_ : value;
    threshold_ = fmaxf(threshold_, float(key));
  }

  // Adds the rows that may reach the threshold to the list, until that is full. A thread goes on there the next time.
  UVEC_SHARED void collect() {
    for (; group_ < groups_ && u64{group_} * groupRows_ <= lastRow_; group_ += team_.size, added_ = 0) {
      // Most threads have at most one group to look at.
      if (added_ == 0 && others_ < threshold_) {
        if (most_ < threshold_ || group_ > bestGroup_) break;
        group_ = bestGroup_;
      }
      const Best best = bestOf(group_);
      const float reach = elementsOf<const float>(p.reaches)[group_];
      const auto mayReach = [&](float key) { return key > kNoKey / 2 && key + slackOf(key, reach) >= threshold_; };
      const bool needsNans = bitCast<int>(reach) < 0 && threshold_ == -infinity();
      const bool isWhole = added_ > 0 || !(slackOf(0, reach) < infinity()) || needsNans || mayReach(best.second);
      if (!isWhole && !mayReach(best.first)) continue;
      const u64 start = u64{group_} * groupRows_;
      const u64 begin = start + (isWhole ? added_ : bitCast<u32>(best.first) % kMostGroupRows);
      const u32 wanted = isWhole ? lesser(start + groupRows_, rowCount()) - begin : 1;
      const u32 at = team_.add(filled_, wanted), fitting = at < p.room ? lesser(wanted, p.room - at) : 0;
      UVEC_ROLLED
      for (u32 next = 0; next < fitting; ++next) list_[at + next].row = begin + next;
      added_ += fitting;
      if (fitting < wanted) return;
    }
    group_ = groups_;
  }

  // Of the first `length` elements of the query and a row, for all lanes that share the row.
  UVEC_SHARED Sums sumsWith(const Matrix& matrix, u64 row, int length, double scale = 1) const {
    const int lane = team_.thread & (lanes_ - 1), count = (length + int(lanes_) - 1 - lane) >> p.laneBits;
    const Element *query = elementsOf<const Element>(p.queries.elements),
                  *rows = elementsOf<const Element>(matrix.elements);
    i64 inQuery = p.queries.origin + i64(query_) * p.queries.outerStride + lane * p.queries.innerStride;
    i64 inRows = matrix.origin + i64(row) * matrix.outerStride + lane * matrix.innerStride;
    const i64 queryStep = i64(lanes_) * p.queries.innerStride, rowStep = i64(lanes_) * matrix.innerStride;
    Sums sums{};
#ifdef __CUDACC__
    // Rows have left the cache by now, and the loop would wait for each line in turn.
    UVEC_ROLLED
    for (int at = 4; count > 8 && at < count && at < 64; ++at)
      asm("prefetch.global.L2 [%0];" ::"l"(rows + (inRows + at * rowStep)));
#pragma unroll 4
#endif
    for (int at = 0; at < count; ++at, inQuery += queryStep, inRows += rowStep) {
      const double q = toDouble(query[inQuery]) * (kIsWide ? queryScale_ : 1),
                   r = toDouble(rows[inRows]) * (kIsWide ? scale : 1);
      const double first = isDistance() ? q - r : q;
      sums.sum += first * (isDistance() ? first : r);
      sums.squares += r * r;
    }
    return {team_.sumOfLanes(sums.sum, lanes_), team_.sumOfLanes(sums.squares, lanes_)};
  }

  // The squares of doubles may overflow or vanish. A cosine is the same after a row has been multiplied by this.
  UVEC_SHARED double scaleOf(const Matrix& matrix, u64 row, int length) const {
    if (!kIsWide || p.keyForm != kCosineKey) return 1;
    const double squares = sumsWith(matrix, row, length).squares;
    return squares < 0x1p-600 ? 0x1p600 : squares > 0x1p600 ? 0x1p-600 : 1;
  }

  UVEC_SHARED void score(u32 begin, u32 end) {
    for (u32 done = 0, all = team_.widest(end - begin); done < all; done += team_.size >> p.laneBits) {
      const u32 at = begin + done + (team_.thread >> p.laneBits);
      const u64 row = at < end ? rowAt(list_[at].row) : 0;
      const int length = at < end ? p.k : 0;
      const Sums sums = sumsWith(p.rows, row, length, scaleOf(p.rows, row, length));
      double value = isDistance() ? -sums.sum : sums.sum;
      if (p.keyForm == kCosineKey && value != 0) {
        value /= scaledNorm_ * sqrt(sums.squares);
        value = value > 1 ? 1 : value < -1 ? -1 : value;
      }
      if (p.scoreType == Type::float32) value = float(value);
      if (at < end && (team_.thread & (lanes_ - 1)) == 0) list_[at].rank = value != value ? 1 : risingBits<u64>(value);
    }
  }

  UVEC_SHARED void write(u64 at, Candidate best) {
    const auto [rank, row] = best;
    const double value = rank == 0 ? -double(infinity()) : fromRisingBits<double>(rank);
    const double score = isDistance() ? 0 - value : value;
    storeIndex(p.indices, p.indexBytes, at, rank == 0 ? ~u64{0} : rowAt(row));
    if (p.scoreType == Type::float64) elementsOf<double>(p.scores)[at] = fromDouble<double>(score);
    if (p.scoreType == Type::float32) elementsOf<float>(p.scores)[at] = fromDouble<float>(score);
    if (p.scoreType == Type::int32) elementsOf<int>(p.scores)[at] = fmin(fmax(score, -2147483648.0), 2147483647.0);
  }

  const RankParams& p;
  const Team team_;
  Candidate* const list_;
  u32& filled_;
  const bool isSlice_ = p.slices > 1 && !p.isMerging;
  const u32 task_, query_ = isSlice_ ? task_ / p.slices : task_;
  const u32 groupRows_ = isListed() ? groupRowsOfList(rowCount(), p.listGroups, p.groupRows) : p.groupRows;
  const u32 allGroups_ = isListed() ? (u32(rowCount()) + groupRows_ - 1) / groupRows_ : p.groups;
  const u32 sliceGroups_ = isListed() ? (allGroups_ + p.slices - 1) / p.slices : p.sliceGroups;
  const u32 firstGroup_ = isSlice_ ? (task_ - query_ * p.slices) * sliceGroups_ : 0;
  const u32 groups_ = lesser(firstGroup_ + sliceGroups_, allGroups_);  // the end of this team's
  const u32 lanes_ = 1 << p.laneBits;
  // Of the query. The squares are those of its scaled elements.
  double queryScale_ = 1, squares_ = 0, scaledNorm_ = 0, norm_ = 0;
  float threshold_ = -infinity();  // a key that `count` rows reach
  u64 lastRow_ = ~u64{0};          // no later row can be among the best
  u32 group_ = firstGroup_ + team_.thread;
  // The largest key that a row of this thread's groups may have, in which group that is, and the same for its others.
  float most_ = -infinity(), others_ = -infinity();
  u32 bestGroup_ = 0;
  u32 added_ = 0;  // of that group's rows
};

}  // namespace uvec
