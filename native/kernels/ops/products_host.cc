// The host implementation of the kernels that src/ops/products generates for a GPU.
#include <cmath>

#include "kernels/ops/numbers.h"
#include "kernels/ops/tiles_host.h"

namespace uvec {
namespace {

// The same with the roles of `a` and `b` exchanged.
ProductParams transposed(ProductParams p) {
  std::swap(p.a, p.b);
  std::swap(p.m, p.n);
  for (Matrix* matrix : {&p.target, &p.bias}) std::swap(matrix->outerStride, matrix->innerStride);
  return p;
}

// The matrices of one place of the batch.
ProductParams atPlace(ProductParams p, u64 place) {
  p.k = lesser(p.partLength, p.k - place % p.batch[0] * p.partLength);
  for (u64 axis = 0; place > 0; place /= p.batch[axis++]) {
    for (Matrix* matrix : {&p.a, &p.b, &p.target, &p.bias})
      matrix->origin += i64(place % p.batch[axis]) * matrix->batchStrides[axis];
  }
  return p;
}

template <class T, class Total>
void storeTile(const ProductParams& p, const MicroKernels<T>& kernels, const HostTile<Total>& tile) {
  constexpr u64 kRun = 64;
  // Runs go along the target's memory.
  const bool isDown =
      tile.columns == 1 || (tile.rows > 1 && std::llabs(p.target.outerStride) < std::llabs(p.target.innerStride));
  const u64 lines = isDown ? tile.columns : tile.rows, length = isDown ? tile.rows : tile.columns;
  for (u64 line = 0; line < lines; ++line) {
    for (u64 begin = 0; begin < length; begin += kRun) {
      const u64 count = lesser(kRun, length - begin), row = isDown ? begin : line, column = isDown ? line : begin;
      const auto firstIn = [&](const Matrix& matrix) {
        return matrix.origin + i64(tile.x + row) * matrix.outerStride + i64(tile.y + column) * matrix.innerStride;
      };
      const auto strideIn = [&](const Matrix& matrix) { return isDown ? matrix.outerStride : matrix.innerStride; };
      Total values[kRun] = {};
      if constexpr (kIsFloat<Total>) {
        if (p.bias.elements.bytes > 0)
          kernels.widen(p.biasType, elementsOf<void>(p.bias.elements), firstIn(p.bias), strideIn(p.bias), count,
                        values);
      }
      const Total* sums = tile.sums + row * tile.pitch + column;
      for (u64 at = 0; at < count; ++at) values[at] += sums[isDown ? at * tile.pitch : at];
      const auto store = [&]<class To>(To, auto convert) {
        To* target = elementsOf<To>(p.target.elements) + firstIn(p.target);
        for (i64 at = 0, stride = strideIn(p.target); at < i64(count); ++at) target[at * stride] = convert(values[at]);
      };
      if (p.targetType == Type::float16) {
        store(Float16{}, [](Total value) { return fromDouble<Float16>(value); });
      } else if (p.targetType == Type::bfloat16) {
        store(Bfloat16{}, [](Total value) { return fromDouble<Bfloat16>(value); });
      } else {
        store(Total{}, [](Total value) { return value; });
      }
    }
  }
}

// Here `a` has the rows, and `b` the queries.
template <class T>
bool isAllZero(const ProductParams& p, const MicroKernels<T>& kernels, u64 place) {
  constexpr u64 kRun = 64;
  const u64 row = p.list.bytes > 0 ? elementsOf<const u32>(p.list)[place] : place;
  T values[kRun];
  for (u64 at = 0; at < p.k; at += kRun) {
    const i64 first = p.a.origin + i64(row) * p.a.outerStride + i64(at) * p.a.innerStride;
    kernels.widen(p.type, elementsOf<void>(p.a.elements), first, p.a.innerStride, lesser(kRun, p.k - at), values);
    if (std::any_of(values, values + lesser(kRun, p.k - at), [](T value) { return value != 0; })) return false;
  }
  return true;
}

constexpr u64 kMostColumns = 256;

template <class T, class Total>
void boundTile(const ProductParams& p, const MicroKernels<T>& kernels, const HostTile<Total>& tile) {
  for (u64 begin = 0; begin < tile.rows; begin += p.groupRows) {
    float first[kMostColumns], second[kMostColumns], reach = 0;
    for (float* keys : {first, second}) std::fill_n(keys, tile.columns, kNoKey);
    bool hasNan = false;
    for (u64 row = begin; row < lesser(begin + p.groupRows, tile.rows); ++row) {
      const float norm = std::sqrt(tile.squares[row]);
      const bool isCosine = p.keyForm == kCosineKey, isTiny = isCosine && norm < kTinyNorm;
      hasNan |= norm != norm;
      if (norm != norm) continue;
      reach = isTiny && !isAllZero(p, kernels, tile.x + row) ? INFINITY : std::max(reach, norm);
      const float scale = isTiny ? 0 : isCosine ? 1 / norm : p.keyForm == kDirectKey ? -1 : 1;
      for (u64 query = 0; query < tile.columns; ++query) {
        const u32 bits = bitCast<u32>(float(tile.sums[row * tile.pitch + query]) * scale);
        const float key = bitCast<float>(u32(bits / kMostGroupRows * kMostGroupRows + (row - begin)));
        second[query] = std::max(second[query], std::min(first[query], key));
        first[query] = std::max(first[query], key);
      }
    }
    const u64 group = (tile.x + begin) / p.groupRows;
    if (tile.y == 0 && p.reaches.bytes > 0) elementsOf<float>(p.reaches)[group] = hasNan ? -reach : reach;
    for (u64 query = 0; query < tile.columns; ++query) {
      float* best = elementsOf<float>(p.bests) + 2 * ((tile.y + query) * partsOf(p.m, p.groupRows) + group);
      best[0] = first[query];
      best[1] = second[query];
    }
  }
}

// A task is one place of the batch, one block of the rows of `b`, and one range of those of `a`.
template <class T, class Total>
void multiplyAll(const ProductParams& p, const MicroKernels<T>& kernels) {
  using Tiles = HostTiles<T, Total>;
  constexpr u64 kPackedBytes = 2 << 20;
  const bool isBounding = p.groupRows > 0;
  u64 places = 1;
  for (const u64 size : p.batch) places *= std::max<u64>(size, 1);
  const u64 panel = kernels.lanes * kernels.panelVectors, threads = lesser(usableCores(), kOperationThreads);
  // The blocks decide the order in which a sum is added up, so they do not depend on the number of cores.
  u64 columns = std::clamp<u64>(kPackedBytes / sizeof(T) / lesser(p.partLength, Tiles::kSegment), panel, kMostColumns) /
                panel * panel;
  while (columns >= 2 * panel &&
         places * partsOf(p.n, columns) * partsOf(p.m, Tiles::kTileRows) < 2 * kOperationThreads)
    columns = columns / 2 / panel * panel;
  const u64 blocks = partsOf(p.n, columns), step = isBounding ? kMostGroupRows : 4 * kStripRows;
  // A range has to be worth packing the block again.
  const u64 wanted = partsOf((p.m > 8192 ? 8 : 2) * threads, places * blocks);
  const u64 rows = partsOf(partsOf(p.m, wanted), step) * step, ranges = partsOf(p.m, rows);
  const u64 cost = lesser(rows, p.m) * (lesser(columns, p.n) / 16 + 1) * (p.partLength + 16) / 4 + 64;
  forEachItem(places * blocks * ranges, cost, [&](u64 task) {
    const ProductParams own = atPlace(p, task / ranges / blocks);
    const u64 x = task % ranges * rows, y = task / ranges % blocks * columns;
    const typename Tiles::Work work{kernels,    p.type,
                                    own.a,      own.b,
                                    own.k,      p.keyForm == kDirectKey,
                                    isBounding, p.list.bytes > 0 ? elementsOf<const u32>(p.list) : nullptr};
    Tiles(work, y, lesser(columns, p.n - y)).run(x, lesser(x + rows, p.m), [&](const HostTile<Total>& tile) {
      isBounding ? boundTile(own, kernels, tile) : storeTile(own, kernels, tile);
    });
  });
}

void hostProduct(const ProductParams& given) {
  // A large operand is best not transposed. So it is `a` if its rows follow k, and is packed if they follow each other.
  const bool isBetterSwapped = given.m < given.n
                                   ? given.m <= kMostColumns && given.b.innerStride == 1
                                   : given.n <= kMostColumns && given.a.innerStride != 1 && given.a.outerStride == 1;
  ProductParams p = given.groupRows > 0 || isBetterSwapped ? transposed(given) : given;
  if (p.list.bytes > 0) {
    p.m = *elementsOf<const u64>(p.listed);
    p.groupRows = groupRowsOfList(p.m, p.listGroups, p.groupRows);
    if (p.m == 0) return;
  }
  const ProductSet& set = UVEC_BEST_OF(Products);
  if (p.type == Type::float64) return multiplyAll<double, double>(p, set.doubles);
  if (p.type >= Type::float16) return multiplyAll<float, float>(p, set.floats);
  multiplyAll<float, int>(p, set.floats);
}

const bool kProductRegistered = HostKernel::add<ProductParams, hostProduct>("uvec_product", HostKernel::kOnlyOnHost);

}  // namespace
}  // namespace uvec
