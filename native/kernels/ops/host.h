// What the host implementations of uvec/ops share.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/host_kernel.h"
#include "kernels/ops/arguments.h"
#include "kernels/ops/row_loops.h"
#include "platform/crew.h"
#include "platform/executor.h"
#include "platform/processor.h"

namespace uvec {

// Of three versions of the same loops, the best that this processor can run.
#if defined(__x86_64__)
#define UVEC_BEST_OF(loops) (*std::array{&kBaseline##loops, &kAvx2##loops, &kAvx512##loops}[size_t(vectorLevel())])
#else
#define UVEC_BEST_OF(loops) kBaseline##loops
#endif

template <class Item>
const ItemLoops<Item>& itemLoops() {
  return UVEC_BEST_OF(Rows);
}

template <class Bits>
const ElementLoops<Bits>& elementLoops() {
  return UVEC_BEST_OF(Rows);
}

// Work is cut for so many threads, whatever the machine has, so that floats are always added in the same order.
constexpr size_t kOperationThreads = 16;

// Calls body(item) for each item below `count`, on several threads if that pays. Each takes about so many nanoseconds.
template <class Body>
void forEachItem(u64 count, u64 nanoseconds, Body body) {
  constexpr u64 kTaskNanoseconds = 2000;
  const u64 each = std::max<u64>(kTaskNanoseconds / std::max<u64>(nanoseconds, 1), 1);
  shareTasks(partsOf(count, each), std::chrono::nanoseconds(count * nanoseconds), [&](size_t task) {
    for (u64 item = task * each, end = lesser(item + each, count); item < end; ++item) body(item);
  });
}

// Calls body(part, begin, end) for each part of `length` elements, each of which takes about so many nanoseconds.
template <class Body>
void forEachPart(u64 length, u64 partLength, double nanoseconds, Body body) {
  if (length <= partLength) return body(0, 0, length);
  forEachItem(partsOf(length, partLength), u64(partLength * nanoseconds),
              [&](u64 part) { body(part, part * partLength, lesser((part + 1) * partLength, length)); });
}

}  // namespace uvec
