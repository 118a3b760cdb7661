// Loads and stores. Each checks its own addresses, whatever its guard says, since the code comes from
// JavaScript.
//
// After the memory come the index, a guard and a number that is added to the index. The index is shared, or a ramp's
// first value and its stride, or one for each lane with a shared term. One of 32 bits wraps, and is read as unsigned.
#pragma once

#include "kernels/each/lane_math.h"

namespace uvec::each {
namespace {

// It is quicker to load for all lanes than for the active ones, and the others never use what they get. Another core
// may be writing those elements, so the thread sanitizer is shown only the loads that count.
#ifdef __SANITIZE_THREAD__
constexpr bool kLoadsAllLanes = false;
#else
constexpr bool kLoadsAllLanes = true;
#endif

// What a lane gets whose guard is false.
template <class R>
R missing() {
  if constexpr (kIsFloat<R>)
    return kNan<R>;
  else
    return 0;
}

template <class E>
struct Elements {
  Elements(Frame& frame, int32_t memory)
      : data(frame.memories[memory].data), length(frame.memories[memory].bytes / sizeof(E)) {}

  E operator[](u64 index) const { return read<E>(data + i64(index * sizeof(E))); }
  void set(u64 index, E value) const { write(data + i64(index * sizeof(E)), value); }

  std::byte* data;
  u64 length;
};

// The indices of the lanes, apart from the registers, which the instruction's result may overwrite.
template <class Index>
struct Indices {
  // `place` points to the first operand after the memory.
  template <bool kIsRamp>
  void find(Frame& frame, const int32_t* place) {
    const Index second = shared<Index>(frame, place[1]), offset = static_cast<Index>(place[3]);
    const Operand<Index, !kIsRamp> first(frame, place[0]);
    UVEC_EACH_LANE(lane) values[lane] = first[lane] + offset + (kIsRamp ? second * Index(lane) : second);
    values[kLanes] = 0;
  }

  Mask below(u64 length) const {
    const Index limit = length < Index(-1) ? Index(length) : Index(-1);
    return lanesWhere<Index>([&](size_t lane) { return values[lane] < limit; });
  }

  // The lanes whose index follows that of the lane before. It may have wrapped to do so.
  Mask following() const {
    return lanesWhere<Index>([&](size_t lane) { return values[lane + 1] - values[lane] == 1; }) << 1;
  }

  alignas(64) Index values[kLanes + 1];
};

struct Ramp {
  Ramp(Frame& frame, const int32_t* place)
      : first(i32(shared<u32>(frame, place[0]) + u32(place[3]))), stride(shared<i32>(frame, place[1])) {}

  u64 operator[](size_t lane) const { return first + stride * i64(lane); }

  // Whether the lanes of a mask, and those between them, are in bounds.
  bool isWithin(Mask mask, u64 length) const {
    return mask != 0 && (*this)[__builtin_ctzll(mask)] < length && (*this)[63 - __builtin_clzll(mask)] < length;
  }

  i64 first, stride;
};

// Lanes go in groups of this many. One whose indices follow each other needs one vector instruction.
constexpr size_t kGroup = kLanes < 8 ? 1 : 8;
constexpr Mask kWholeGroup = (Mask{1} << kGroup) - 1;

// Calls `run(lane)` for the first lane of each group of `mask` whose indices follow each other, and `one(lane)` for the
// rest.
template <class Index, class Run, class One>
void inGroups(const Indices<Index>& indices, Mask mask, Run run, One one) {
  const Mask following = indices.following();
  if ((following & mask) == 0) return forLanesOf(mask, one);
  for (size_t first = 0; first < kLanes; first += kGroup) {
    Mask group = mask >> first & kWholeGroup;
    if (group == kWholeGroup && ((following >> first | 1) & kWholeGroup) == kWholeGroup)
      run(first);
    else
      for (; group != 0; group &= group - 1) one(first + __builtin_ctzll(group));
  }
}

template <class E, class R, class Index>
void gather(R* result, const Elements<E> elements, const Indices<Index>& indices, Mask mask) {
  const auto run = [&](size_t first) {
    E group[kGroup];
    __builtin_memcpy(group, elements.data + u64{indices.values[first]} * sizeof(E), sizeof group);
    for (size_t lane = 0; lane < kGroup; ++lane) result[first + lane] = group[lane];
  };
  inGroups(indices, mask, run, [&](size_t lane) { result[lane] = elements[indices.values[lane]]; });
}

template <class E, size_t kCount>
void transpose(Columns& columns, const std::byte* rows) {
  E* transposed = reinterpret_cast<E*>(columns.elements);
  UVEC_EACH_LANE(lane) {
#pragma GCC unroll 16
    for (size_t column = 0; column < kCount; ++column)
      transposed[column * kLanes + lane] = read<E>(rows + (lane * kCount + column) * sizeof(E));
  }
  columns.count = kCount;
}

// Tells whether all that it has to load is in bounds. Short rows lie side by side, and are loaded whole.
template <class E>
[[gnu::noinline, gnu::flatten]] bool fillColumns(Columns& columns, const Elements<E> elements, const Ramp ramp,
                                                 Mask mask) {
  constexpr size_t kCount = Columns::kMostColumns;
  const u64 count = ramp.stride < i64{kCount} ? ramp.stride : kCount;
  if (count < kCount) mask = kAllLanes;
  if (elements.length < count || !ramp.isWithin(mask, elements.length - count + 1)) return false;
  const auto rowOf = [&](size_t lane) { return elements.data + ramp[lane] * sizeof(E); };
  if (count == 2) {
    transpose<E, 2>(columns, rowOf(0));
  } else if (count == 3) {
    transpose<E, 3>(columns, rowOf(0));
  } else if (count == 4) {
    transpose<E, 4>(columns, rowOf(0));
  } else {
    alignas(64) std::byte rows[kLanes][kCount * sizeof(E)];
    if (mask != kAllLanes) __builtin_memset(rows, 0, sizeof rows);
    forLanesOf(mask, [&](size_t lane) { __builtin_memcpy(rows[lane], rowOf(lane), sizeof rows[0]); });
    transpose<E, kCount>(columns, reinterpret_cast<const std::byte*>(rows));
  }
  columns.first = ramp.first;
  columns.stride = ramp.stride;
  columns.lanes = mask;
  columns.elementBytes = sizeof(E);
  return true;
}

// Gives the elements of a ramp from the columns, or null. Long rows are loaded only once a ramp has moved on by one.
template <class E>
const E* findColumn(Frame& frame, int32_t which, const Ramp ramp, Mask mask) {
  const Memory& memory = frame.memories[which];
  const bool isShort = ramp.stride >= 2 && ramp.stride <= 4;
  if (kLanes == 1 || !memory.isConstant || !(isShort || ramp.stride >= i64{Columns::kMostColumns})) return nullptr;
  Columns& columns = frame.columns[which % kColumnSets];
  const bool isAlike = columns.memory == &memory && columns.stride == ramp.stride && columns.elementBytes == sizeof(E);
  const bool follows = ramp.first == columns.expected;
  columns.expected = ramp.first + 1;
  if (!isAlike || u64(ramp.first - columns.first) >= columns.count || (mask & ~columns.lanes) != 0) {
    if (!(follows || isShort) || !fillColumns(columns, Elements<E>(frame, which), ramp, mask)) return nullptr;
    columns.memory = &memory;
  }
  return reinterpret_cast<const E*>(columns.elements) + (ramp.first - columns.first) * kLanes;
}

template <class E, class R, class Index, bool kIsRamp>
[[gnu::noinline]] UVEC_INSTRUCTION(loadAny) {
  const int32_t* place = at->operands + 2;
  const Elements<E> elements(frame, at->operands[1]);
  R* result = registerAt<R>(frame, at->operands[0]);
  const Mask active = frame.active;
  Mask mask = active & shared<Mask>(frame, place[2]);
  const Ramp ramp(frame, place);
  const bool isDense = ramp.stride == 1 || __builtin_popcountll(mask) > 16;
  if (const E* column = kIsRamp ? findColumn<E>(frame, at->operands[1], ramp, mask) : nullptr) {
    UVEC_EACH_LANE(lane) result[lane] = column[lane];
  } else if (kLoadsAllLanes && kIsRamp && isDense && ramp.isWithin(kAllLanes, elements.length)) {
    const auto every = [&](i64 stride) {
      UVEC_EACH_LANE(lane) result[lane] = elements[ramp.first + i64(lane) * stride];
    };
    ramp.stride == 1 ? every(1) : every(ramp.stride);
  } else if (kIsRamp && ramp.stride == 1 && ramp.isWithin(mask, elements.length)) {
    withMask<R>(mask, [&](size_t lane, bool isSet) { result[lane] = isSet ? R(elements[ramp.first + lane]) : 0; });
  } else {
    Indices<Index> indices;
    indices.template find<kIsRamp>(frame, place);
    const Mask inBounds = indices.below(elements.length);
    mask &= inBounds;
    gather(result, elements, indices, kLoadsAllLanes && __builtin_popcountll(mask) > 48 ? inBounds : mask);
  }
  if (mask != active)
    withMask<R>(mask, [&](size_t lane, bool isSet) { result[lane] = isSet ? result[lane] : missing<R>(); });
  return at + 1;
}

// The first of the elements, if they follow each other, are all in bounds, and are wanted by every lane of a mask.
template <class E, class Index, bool kIsRamp>
std::byte* findRun(Frame& frame, const int32_t* memory, Mask wanted) {
  const Elements<E> elements(frame, *memory);
  const int32_t* place = memory + 1;
  const Index second = shared<Index>(frame, place[1]);
  const u64 first = Index(shared<Index>(frame, place[0]) + (kIsRamp ? 0 : second) + Index(place[3]));
  const bool isRun = kLanes == 1 || (kIsRamp && second == 1);
  const bool fits = first < elements.length && elements.length - first >= kLanes;
  return isRun && fits && (wanted & ~shared<Mask>(frame, place[2])) == 0 ? elements.data + first * sizeof(E) : nullptr;
}

// A batch has so many instructions between its accesses that the processor looks too little ahead by itself. This does
// so once a memory has been gone through in order for as far as it looks.
template <class E, bool kIsWritten>
void prefetchAfter(const Memory& memory, const std::byte* run) {
  constexpr size_t kAhead = 2048, kLine = 64, kBytes = kLanes * sizeof(E);
  if constexpr (kBytes < kLine) return;
  const uintptr_t address = reinterpret_cast<uintptr_t>(run);
  if (address != memory.streakEnd) memory.streakBegin = address;
  memory.streakEnd = address + kBytes;
  if (address - memory.streakBegin < kAhead) return;
#pragma GCC unroll 8
  for (size_t line = 0; line < kBytes / kLine; ++line)
    __builtin_prefetch(reinterpret_cast<const void*>(address + kAhead + line * kLine), kIsWritten);
}

// The usual case is apart from the others, since it needs no room on the stack.
template <class E, class R, class Index, bool kIsRamp>
UVEC_INSTRUCTION(load) {
  const std::byte* run = findRun<E, Index, kIsRamp>(frame, at->operands + 1, frame.active);
  if (!run || !(kLoadsAllLanes || frame.active == kAllLanes)) return loadAny<E, R, Index, kIsRamp>(at, frame);
  prefetchAfter<E, false>(frame.memories[at->operands[1]], run);
  R* result = registerAt<R>(frame, at->operands[0]);
  UVEC_EACH_LANE(lane) result[lane] = read<E>(run + lane * sizeof(E));
  return at + 1;
}

template <class E, class R, class Index>
UVEC_INSTRUCTION(loadShared) {
  const Elements<E> elements(frame, at->operands[1]);
  const Index index = shared<Index>(frame, at->operands[2]) + static_cast<Index>(at->operands[4]);
  const bool isThere = index < elements.length && shared<Mask>(frame, at->operands[3]) != 0;
  setShared(frame, at->operands[0], isThere ? R(elements[index]) : missing<R>());
  return at + 1;
}

template <class E, class R, class Index, bool kIsRamp>
[[gnu::noinline]] UVEC_INSTRUCTION(storeAny) {
  const int32_t* place = at->operands + 1;
  const Elements<E> elements(frame, at->operands[0]);
  const R* values = registerAt<R>(frame, place[4]);
  const Mask mask = frame.active & shared<Mask>(frame, place[2]);
  const Ramp ramp(frame, place);
  if (kIsRamp && ramp.isWithin(mask, elements.length)) {
    const auto setNext = [&](size_t lane) { elements.set(ramp.first + lane, E(values[lane])); };
    if (ramp.stride != 1)
      forLanesOf(mask, [&](size_t lane) { elements.set(ramp[lane], E(values[lane])); });
    else
      withMask<R>(mask, [&](size_t lane, bool isSet) { isSet ? setNext(lane) : void(); });
  } else {
    Indices<Index> indices;
    indices.template find<kIsRamp>(frame, place);
    const auto run = [&](size_t begin) {
      E group[kGroup];
      for (size_t lane = 0; lane < kGroup; ++lane) group[lane] = E(values[begin + lane]);
      __builtin_memcpy(elements.data + u64{indices.values[begin]} * sizeof(E), group, sizeof group);
    };
    inGroups(indices, mask & indices.below(elements.length), run,
             [&](size_t lane) { elements.set(indices.values[lane], E(values[lane])); });
  }
  return at + 1;
}

template <class E, class R, class Index, bool kIsRamp>
UVEC_INSTRUCTION(store) {
  std::byte* run = frame.active == kAllLanes ? findRun<E, Index, kIsRamp>(frame, at->operands, kAllLanes) : nullptr;
  if (!run) return storeAny<E, R, Index, kIsRamp>(at, frame);
  prefetchAfter<E, true>(frame.memories[at->operands[0]], run);
  const R* values = registerAt<R>(frame, at->operands[5]);
  UVEC_EACH_LANE(lane) write(run + lane * sizeof(E), E(values[lane]));
  return at + 1;
}

template <class E, class R, class Index>
UVEC_INSTRUCTION(storeShared) {
  const Elements<E> elements(frame, at->operands[0]);
  const Index index = shared<Index>(frame, at->operands[1]) + static_cast<Index>(at->operands[3]);
  if (index < elements.length && shared<Mask>(frame, at->operands[2]) != 0)
    elements.set(index, E(shared<R>(frame, at->operands[4])));
  return at + 1;
}

// Each lane in turn copies a run of elements, or stores zeros where its second guard is false. The operands are the
// target, its indices, a guard and a term of those indices, then the source, its indices and that guard, and the run's
// length.
template <class Index>
UVEC_INSTRUCTION(copy) {
  const int32_t* operands = at->operands;
  const Memory &target = frame.memories[operands[0]], &source = frame.memories[operands[4]];
  const Index *to = registerAt<Index>(frame, operands[1]), *from = registerAt<Index>(frame, operands[5]);
  const Mask mask = frame.active & shared<Mask>(frame, operands[2]), isRead = shared<Mask>(frame, operands[6]);
  const u64 shift = at->detail, count = shared<Index>(frame, operands[7]);
  const auto runIn = [&](const Memory& memory, u64 index) {
    const u64 length = memory.bytes >> shift;
    return index <= length && count <= length - index ? memory.data + (index << shift) : nullptr;
  };
  std::byte *targets[kLanes], *sources[kLanes];
  forLanesOf(mask, [&](size_t lane) {
    targets[lane] = runIn(target, Index(to[lane] + Index(operands[3])));
    sources[lane] = isRead >> lane & 1 ? runIn(source, from[lane]) : nullptr;
    __builtin_prefetch(sources[lane]);
    __builtin_prefetch(targets[lane], 1);
  });
  leaveVectorCode();
  forLanesOf(mask, [&](size_t lane) {
    if (!targets[lane]) return;
    sources[lane] ? __builtin_memmove(targets[lane], sources[lane], count << shift)
                  : __builtin_memset(targets[lane], 0, count << shift);
  });
  return at + 1;
}

UVEC_INSTRUCTION(clear) {
  const Memory& memory = frame.memories[at->operands[0]];
  if (memory.bytes > 0) __builtin_memset(memory.data, 0, memory.bytes);
  return at + 1;
}

template <class E, class R>
void addLoads(Catalogue& all, const char* type, const char* wide) {
  constexpr bool kIsWide = sizeof(R) == 8;
  all.add(all, "load", type, "smssi", loadShared<E, R, u32>, 0);
  all.add(all, "load", wide, "smssi", loadShared<E, R, u64>, 0);
  all.add(all, "load", type, kIsWide ? "dmsssi" : "wmsssi", load<E, R, u32, true>, 0);
  all.add(all, "load", type, kIsWide ? "dmwssi" : "wmwssi", load<E, R, u32, false>, 0);
  all.add(all, "load", type, kIsWide ? "dmdssi" : "wmdssi", load<E, R, u64, false>, 0);
}

template <class E, class R>
void addStores(Catalogue& all, const char* type, const char* wide) {
  constexpr bool kIsWide = sizeof(R) == 8;
  all.add(all, "store", type, "Mssis", storeShared<E, R, u32>, 0);
  all.add(all, "store", wide, "Mssis", storeShared<E, R, u64>, 0);
  all.add(all, "store", type, kIsWide ? "Msssid" : "Msssiw", store<E, R, u32, true>, 0);
  all.add(all, "store", type, kIsWide ? "Mwssid" : "Mwssiw", store<E, R, u32, false>, 0);
  all.add(all, "store", type, kIsWide ? "Mdssid" : "Mdssiw", store<E, R, u64, false>, 0);
}

void addAccesses(Catalogue& all) {
  addLoads<int8_t, i32>(all, "s8", "s8.wide");
  addLoads<uint8_t, i32>(all, "u8", "u8.wide");
  addLoads<int16_t, i32>(all, "s16", "s16.wide");
  addLoads<uint16_t, i32>(all, "u16", "u16.wide");
  addLoads<i32, i32>(all, "s32", "s32.wide");
  addLoads<u64, u64>(all, "s64", "s64.wide");
  addLoads<float, float>(all, "f32", "f32.wide");
  addLoads<double, double>(all, "f64", "f64.wide");
  addLoads<float, double>(all, "f32.f64", "f32.f64.wide");
  addStores<u64, u64>(all, "s64", "s64.wide");
  addStores<uint8_t, u32>(all, "s8", "s8.wide");
  addStores<uint16_t, u32>(all, "s16", "s16.wide");
  addStores<u32, u32>(all, "s32", "s32.wide");
  addStores<float, float>(all, "f32", "f32.wide");
  addStores<double, double>(all, "f64", "f64.wide");
  addStores<float, double>(all, "f32.f64", "f32.f64.wide");
  for (int32_t power = 0; power < 4; ++power) {
    const char bytes[] = {char('0' + (1 << power)), '\0'};
    all.add(all, "copy", bytes, "MwsiMwss", copy<u32>, power);
    all.add(all, "copy", bytes, "MdsiMdss", copy<u64>, power);
  }
  all.add(all, "clear", "", "M", clear, 0);
}

}  // namespace
}  // namespace uvec::each
