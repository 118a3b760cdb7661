// The instructions that move values and lanes, and the loop that runs them all. src/compiler/targets/cpu-select.ts
// describes how jumps become masks.
#pragma once

#include "kernels/each/lane_arithmetic.h"
#include "kernels/each/lane_updates.h"

namespace uvec::each {
namespace {

// kForm has a bit for each of the two choices that varies.
template <class T, unsigned kForm>
UVEC_INSTRUCTION(select) {
  const Operand<T, (kForm & 1) != 0> yes(frame, at->operands[2]);
  const Operand<T, (kForm & 2) != 0> no(frame, at->operands[3]);
  T* result = registerAt<T>(frame, at->operands[0]);
  withMask<T>(shared<Mask>(frame, at->operands[1]), [&](size_t lane, bool isSet) {
    const T a = yes[lane], b = no[lane];
    result[lane] = isSet ? a : b;
  });
  return at + 1;
}

// With kIsMasked, it leaves the lanes that are not active as they are.
template <class T, bool kVaries, bool kIsMasked>
UVEC_INSTRUCTION(move) {
  const Operand<T, kVaries> source(frame, at->operands[1]);
  T* result = registerAt<T>(frame, at->operands[0]);
  if (!kIsMasked || frame.active == kAllLanes) {
    UVEC_EACH_LANE(lane) result[lane] = source[lane];
  } else {
    withMask<T>(frame.active, [&](size_t lane, bool isSet) {
      const T a = source[lane], b = result[lane];
      result[lane] = isSet ? a : b;
    });
  }
  return at + 1;
}

template <class T>
void addMoves(Catalogue& all, const char* type) {
  const char v = letterOf<T>(true);
  const auto add = [&](const char* name, char first, char second, char third, Handler handler) {
    const char letters[] = {v, first, second, third, '\0'};
    all.add(all, name, type, letters, handler, 0);
  };
  add("select", 's', 's', 's', select<T, 0>);
  add("select", 's', v, 's', select<T, 1>);
  add("select", 's', 's', v, select<T, 2>);
  add("select", 's', v, v, select<T, 3>);
  add("move", 's', 0, 0, move<T, false, false>);
  add("move", v, 0, 0, move<T, true, false>);
  add("blend", 's', 0, 0, move<T, false, true>);
  add("blend", v, 0, 0, move<T, true, true>);
  addForms<u64, u64, 1, 0>(all, "move", type, [](u64 a) { return a; });
  addForms<u64, u64, 3, 0>(all, "select", type, [](u64 when, u64 a, u64 b) { return when != 0 ? a : b; });
}

inline Mask& maskAt(Frame& frame, int32_t offset) { return *registerAt<Mask>(frame, offset); }

// The moves for a jump follow, and then `leave`. If no lane jumps, those are skipped.
template <bool kWhen>
UVEC_INSTRUCTION(take) {
  const Mask condition = maskAt(frame, at->operands[0]), taken = frame.active & (kWhen ? condition : ~condition);
  if (taken == 0) return at + at->operands[1];
  frame.staying = frame.active & ~taken;
  frame.active = taken;
  return at + 1;
}

// A jump that moves nothing.
template <bool kWhen>
UVEC_INSTRUCTION(branch) {
  const Mask condition = maskAt(frame, at->operands[0]), taken = frame.active & (kWhen ? condition : ~condition);
  if (taken == 0) return at + 1;
  maskAt(frame, at->operands[1]) |= taken;
  frame.active &= ~taken;
  return frame.active != 0 ? at + 1 : at + at->operands[2];
}

template <bool kHasCondition>
UVEC_INSTRUCTION(leave) {
  maskAt(frame, at->operands[0]) |= frame.active;
  frame.active = kHasCondition ? frame.staying : 0;
  return at + (frame.active != 0 ? 1 : at->operands[1]);
}

UVEC_INSTRUCTION(label) {
  Mask& waiting = maskAt(frame, at->operands[0]);
  frame.active |= waiting & kAllLanes;
  waiting = 0;
  return at + (frame.active != 0 ? 1 : at->operands[1]);
}

UVEC_INSTRUCTION(repeat) {
  if (--frame.roundsLeft <= 0) [[unlikely]] {
    leaveVectorCode();
    if (!frame.goesOn(frame)) return nullptr;
  }
  return at + at->operands[0];
}

UVEC_INSTRUCTION(constant) {
  setShared(frame, at->operands[0], u64{u32(at->operands[2])} << 32 | u32(at->operands[1]));
  return at + 1;
}

UVEC_INSTRUCTION(blendMask) {
  Mask& result = maskAt(frame, at->operands[0]);
  result = (result & ~frame.active) | (maskAt(frame, at->operands[1]) & frame.active);
  return at + 1;
}

// Joins all lanes, by halves. The order is the same for every instruction set but that with one lane.
template <class T, class Join>
UVEC_INSTRUCTION(across) {
  alignas(64) T values[kLanes];
  __builtin_memcpy(values, registerAt<T>(frame, at->operands[1]), sizeof values);
#pragma GCC unroll 6
  for (int level = 1; level <= 6; ++level) {
    const size_t half = kLanes >> level;
    for (size_t lane = 0; lane < half; ++lane) values[lane] = Join()(values[lane], values[lane + half]);
  }
  setShared(frame, at->operands[0], values[0]);
  return at + 1;
}

// Gives each lane the sum of those before it. Eight sums run side by side, and are joined afterwards.
template <class T>
UVEC_INSTRUCTION(sumsBefore) {
  constexpr size_t kRun = kLanes < 8 ? 1 : 8;
  const T* terms = registerAt<T>(frame, at->operands[1]);
  T *sums = registerAt<T>(frame, at->operands[0]), before = 0;
  for (size_t first = 0; first < kLanes; first += kRun) {
    T own = 0;
#pragma GCC unroll 8
    for (size_t lane = first; lane < first + kRun; ++lane) {
      const T term = terms[lane];
      sums[lane] = before + own;
      own += term;
    }
    before += own;
  }
  return at + 1;
}

template <class T>
void addAcross(Catalogue& all, const char* type) {
  const auto add = [&]<class Join>(const char* name, Join) {
    all.add(all, name, type, sizeof(T) == 8 ? "sd" : "sw", across<T, Join>, 0);
  };
  all.add(all, "prefix", type, sizeof(T) == 8 ? "dd" : "ww", sumsBefore<T>, 0);
  add("add.across", [](T a, T b) { return a + b; });
  if constexpr (kIsFloat<T>) {
    add("min.across", [](T a, T b) { return least(a, b); });
    add("max.across", [](T a, T b) { return greatest(a, b); });
  } else {
    constexpr T kSign = T{1} << (8 * sizeof(T) - 1);
    add("min.across", [](T a, T b) { return (a ^ kSign) < (b ^ kSign) ? a : b; });
    add("max.across", [](T a, T b) { return (a ^ kSign) < (b ^ kSign) ? b : a; });
    add("or.across", [](T a, T b) { return a | b; });
    add("first.across", [](T a, T) { return a; });
  }
}

void listInstructions(Catalogue& all) {
  addAcross<u32>(all, "i32");
  addAcross<u64>(all, "i64");
  addAcross<float>(all, "f32");
  addAcross<double>(all, "f64");
  addArithmetic(all);
  addAccesses(all);
  addAllUpdates(all);
  addMoves<u32>(all, "32");
  addMoves<u64>(all, "64");
  addForms<Mask, Mask, 1, 0>(all, "move", "bool", [](Mask a) { return a; });
  all.add(all, "blend", "bool", "ss", blendMask, 0);
  all.add(all, "constant", "", "sii", constant, 0);
  all.add(all, "take", "", "st", take<true>, 0);
  all.add(all, "takeUnless", "", "st", take<false>, 0);
  all.add(all, "branch", "", "sst", branch<true>, 0);
  all.add(all, "branchUnless", "", "sst", branch<false>, 0);
  all.add(all, "leave", "", "st", leave<true>, 0);
  all.add(all, "jump", "", "st", leave<false>, 0);
  all.add(all, "label", "", "st", label, 0);
  all.add(all, "repeat", "", "t", repeat, 0);
  all.add(all, "end", "", "", [](const Instruction*, Frame&) -> const Instruction* { return nullptr; }, 0);
}

bool runBatches(const Instruction* entry, Frame& frame, uint64_t begin, uint64_t end) {
  const uint64_t width = frame.width, callsInBatch = frame.hasGroups ? 1 : kLanes;
  uint64_t rowEnd = width == 0 ? end : begin + (width - begin % width);
  for (uint64_t first = begin, count; first < end && frame.roundsLeft > 0; first += count) {
    if (first == rowEnd) rowEnd += width;
    count = (rowEnd < end ? rowEnd : end) - first;
    if (count > callsInBatch) count = callsInBatch;
    setShared(frame, sizeof(Frame), first);
    frame.active = kAllLanes >> (callsInBatch - count);
    // Several calls in the loop give the processor several places from which to predict them.
    for (const Instruction* at = entry; at;) {
      if (!(at = at->run(at, frame))) break;
      if (!(at = at->run(at, frame))) break;
      if (!(at = at->run(at, frame))) break;
      at = at->run(at, frame);
    }
  }
  leaveVectorCode();
  return frame.roundsLeft > 0;
}

}  // namespace
}  // namespace uvec::each
