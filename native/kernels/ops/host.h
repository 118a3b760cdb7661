// What the host implementations of uvec/ops share.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/host_kernel.h"
#include "kernels/ops/arguments.h"
#include "platform/executor.h"

namespace uvec {

// In elements. It does not depend on the number of cores, so neither does the order in which floats are added.
constexpr u64 kTaskElements = 1 << 16;
constexpr size_t kOperationThreads = 16;

// Calls body(item) for each item below `count`, on several threads if there is enough work. Each takes about `cost`
// elements.
template <class Body>
void forEachItem(u64 count, u64 cost, Body body) {
  const u64 each = std::max<u64>(kTaskElements / std::max<u64>(cost, 1), 1);
  parallelFor(partsOf(count, each), kOperationThreads, [&](size_t task) {
    for (u64 item = task * each, end = lesser(item + each, count); item < end; ++item) body(item);
  });
}

// Calls body(part, begin, end) for each part of `length` elements.
template <class Body>
void forEachPart(u64 length, u64 partLength, Body body) {
  forEachItem(partsOf(length, partLength), partLength,
              [&](u64 part) { body(part, part * partLength, lesser((part + 1) * partLength, length)); });
}

template <class Bits>
typename KeyOrder<Bits>::Key largestKey(const KeyOrder<Bits> order, const Bits* elements, u64 count) {
  typename KeyOrder<Bits>::Key largest = 0;
  for (u64 at = 0; at < count; ++at) largest = std::max(largest, order(elements[at]));
  return largest;
}

}  // namespace uvec
