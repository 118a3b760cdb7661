// The innermost loops of matrix products on the host. sets/ has them for each kind of processor.
#pragma once

#include <cstddef>

#include "kernels/ops/elements.h"

namespace uvec {

constexpr size_t kStripRows = 6, kMostPanelVectors = 4;

// Some rows of one operand, each with `length` elements that follow each other, and where their sums go.
template <class T>
struct Strip {
  const T* rows[kStripRows];
  size_t length;
  i64 aheadBytes;  // from a row to the one that is to be prefetched
  T* sums;
  size_t pitch;  // of `sums`, from row to row
  bool adds;     // to what is there
};

// The first index of `outer` and `inner` tells whether they sum squared differences instead of products.
template <class T>
struct MicroKernels {
  using Multiply = void (*)(const Strip<T>&, const T* other);

  size_t lanes, panelVectors;
  // `other` is a panel, which has 1 + the second index vectors for each element of a row. Each lane gives a sum.
  Multiply outer[2][kMostPanelVectors];
  // `other` is one row.
  Multiply inner[2];
  T (*squares)(const T* row, size_t length);
  // Converts so many elements of that type, from `first` on and `stride` apart.
  void (*widen)(Type type, const void* elements, i64 first, i64 stride, size_t count, T* to);
};

struct ProductSet {
  MicroKernels<float> floats;
  MicroKernels<double> doubles;
};

extern const ProductSet kBaselineProducts, kAvx2Products, kAvx512Products;

}  // namespace uvec
