// The sums of a matrix product on the host, tile by tile. The rows of `x` are used where they lie, a strip at a time,
// and a block of the rows of `y` is packed into panels.
#pragma once

#include <cstdlib>

#include "kernels/ops/host.h"
#include "kernels/ops/micro_kernels.h"
#include "kernels/ops/products.h"

namespace uvec {

// Rows `x` to `x + rows` by columns `y` to `y + columns`. `squares` are those of the rows of `x`, if they are wanted.
template <class Total>
struct HostTile {
  u64 x, rows, y, columns, pitch;
  const Total* sums;
  const double* squares;
};

// Eight-bit integers are multiplied as floats, and their `Total` is an int.
template <class T, class Total>
class HostTiles {
 public:
  static constexpr u64 kTileRows = 3 * kMostGroupRows;
  // So much of k is packed at once. With up to kFewColumns, the vectors lie along k.
  static constexpr u64 kSegment = 4096, kFewColumns = 4;

  struct Work {
    const MicroKernels<T>& kernels;
    Type type;
    Matrix x, y;
    u64 k;
    bool isDirect, wantsSquares;
    const u32* list;  // if it is not null, row N of `x` is the matrix's row list[N]
  };

  // It is for the rows of `y` from `first` on.
  HostTiles(const Work& work, u64 first, u64 columns) : w(work), first_(first), columns_(columns) {}

  template <class Consume>
  void run(u64 begin, u64 end, Consume consume) {
    const u64 cells = roundUp(lesser(end - begin, kTileRows), kStripRows) * pitch_;
    packed_ = reserve<T>(0, pitch_ * lesser(w.k, kSegment));
    converted_ = reserve<T>(1, kConvertedRows * lesser(w.k, chunk_));
    sums_ = reserve<T>(2, cells);
    Total* totals = kIsWhole ? reserve<Total>(3, cells) : reinterpret_cast<Total*>(sums_);
    for (u64 x = begin; x < end; x += kTileRows) {
      const u64 rows = lesser(kTileRows, end - x);
      if (w.wantsSquares) std::fill_n(squares_, rows, 0);
      for (u64 from = 0; from < w.k; from += chunk_) {
        if (from % kSegment == 0 && (x == begin || w.k > kSegment)) pack(from);
        for (u64 row = 0; row < rows; row += kConvertedRows) multiply(x, row, lesser(kConvertedRows, rows - row), from);
        for (u64 at = 0; kIsWhole && at < rows * pitch_; ++at) totals[at] = (from ? totals[at] : 0) + Total(sums_[at]);
      }
      consume(HostTile<Total>{x, rows, first_, columns_, pitch_, totals, squares_});
    }
  }

 private:
  static constexpr bool kIsWhole = !kIsFloat<Total>;
  static constexpr u64 kConvertedRows = 4 * kStripRows;

  // A thread keeps its buffers, which have about 2 MiB in all.
  template <class Element>
  static Element* reserve(size_t which, u64 count) {
    struct alignas(64) Line {
      std::byte bytes[64];
    };
    thread_local std::vector<Line> buffers[4];
    const u64 lines = partsOf(count * sizeof(Element), sizeof(Line));
    if (buffers[which].size() < lines) buffers[which].resize(lines);
    return reinterpret_cast<Element*>(buffers[which].data());
  }

  struct Axis {
    u64 count;
    i64 stride;
    u64 pitch;
  };

  // Converts a block of a matrix, whose source it goes through in the order of memory.
  void copy(const Matrix& matrix, u64 row, u64 from, Axis outer, Axis inner, T* to) const {
    const i64 first = matrix.origin + i64(row) * matrix.outerStride + i64(from) * matrix.innerStride;
    if (std::llabs(outer.stride) < std::llabs(inner.stride) && outer.count > 1) std::swap(outer, inner);
    constexpr u64 kRun = 64;
    T run[kRun];
    const u64 step = inner.pitch == 1 ? inner.count : kRun;
    for (u64 begin = 0; begin < inner.count; begin += step) {
      const u64 count = lesser(step, inner.count - begin);
      for (u64 line = 0; line < outer.count; ++line) {
        T* target = to + line * outer.pitch + begin * inner.pitch;
        const i64 at = first + i64(line) * outer.stride + i64(begin) * inner.stride;
        w.kernels.widen(w.type, elementsOf<void>(matrix.elements), at, inner.stride, count,
                        inner.pitch == 1 ? target : run);
        for (u64 next = 0; inner.pitch != 1 && next < count; ++next) target[next * inner.pitch] = run[next];
      }
    }
  }

  void pack(u64 from) {
    packedLength_ = lesser(kSegment, w.k - from);
    for (u64 column = 0; column < columns_; column += panelColumns_) {
      const u64 count = lesser(panelColumns_, columns_ - column), width = lesser(panelColumns_, pitch_ - column);
      T* panel = packed_ + column * packedLength_;
      if (count < width) std::fill_n(panel, width * packedLength_, T{0});
      copy(w.y, first_ + column, from, {count, w.y.outerStride, 1}, {packedLength_, w.y.innerStride, width}, panel);
    }
  }

  void multiply(u64 x, u64 firstRow, u64 rows, u64 from) {
    const u64 length = lesser(chunk_, w.k - from);
    const bool isInPlace = w.x.innerStride == 1 && (w.type == Type::float32 || w.type == Type::float64);
    const auto rowAt = [&](u64 at) { return w.list ? w.list[x + firstRow + at] : x + firstRow + at; };
    const auto startOf = [&](u64 at) -> const T* {
      if (!isInPlace) return converted_ + at * length;
      return elementsOf<const T>(w.x.elements) + (w.x.origin + i64(rowAt(at)) * w.x.outerStride + i64(from));
    };
    for (u64 at = 0, count = w.list ? 1 : rows; !isInPlace && at < rows; at += count)
      copy(w.x, rowAt(at), from, {count, w.x.outerStride, length}, {length, w.x.innerStride, 1},
           converted_ + at * length);
    for (u64 row = 0; row < rows; row += kStripRows) {
      const i64 ahead = isInPlace && !w.list ? w.x.outerStride * i64(kStripRows * sizeof(T)) : 0;
      Strip<T> strip{{}, length, ahead, nullptr, pitch_, !kIsWhole && from > 0};
      for (u64 at = 0; at < kStripRows; ++at) strip.rows[at] = startOf(lesser(row + at, rows - 1));
      for (u64 column = 0; column < columns_; column += panelColumns_) {
        const u64 width = lesser(panelColumns_, pitch_ - column);
        const auto kernel =
            isInner_ ? w.kernels.inner[w.isDirect] : w.kernels.outer[w.isDirect][width / w.kernels.lanes - 1];
        strip.sums = sums_ + (firstRow + row) * pitch_ + column;
        kernel(strip, packed_ + column * packedLength_ + from % kSegment * width);
        strip.aheadBytes = 0;
      }
      for (u64 at = 0; w.wantsSquares && at < lesser(kStripRows, rows - row); ++at)
        squares_[firstRow + row + at] += w.kernels.squares(strip.rows[at], length);
    }
  }

  const Work& w;
  const u64 first_, columns_;
  const bool isInner_ = columns_ <= kFewColumns && w.k >= 16;
  const u64 panelColumns_ = isInner_ ? 1 : w.kernels.lanes * w.kernels.panelVectors;
  const u64 pitch_ = isInner_ ? columns_ : roundUp(columns_, w.kernels.lanes);
  // A float holds the sum of 256 products of bytes exactly.
  const u64 chunk_ = kIsWhole ? 256 : isInner_ ? 2048 : 2048 / sizeof(T);
  u64 packedLength_ = 0;
  T *packed_ = nullptr, *converted_ = nullptr, *sums_ = nullptr;
  double squares_[kTileRows];
};

}  // namespace uvec
