"""The survey's works in NumPy. CuPy shares those that it spells the same way."""

from typing import Any

import numpy
from survey_library import Array, CheckedBy, Forms, Library

GRAY = (0.299, 0.587, 0.114)


class NumPy(Library):
    def convert(self, x: Array, to: str) -> Forms:
        dtype = self.dtype(to)
        return [lambda: x.astype(dtype, order="C")]

    def sum(self, x: Array, axis: int | None) -> Forms:
        dtype = "float32" if x.dtype == "float16" else None
        return [lambda: x.sum(axis, dtype)]

    def min(self, x: Array, axis: int | None) -> Forms:
        return [lambda: x.min(axis)]

    def max(self, x: Array, axis: int | None) -> Forms:
        return [lambda: x.max(axis)]

    def argMin(self, x: Array, axis: int | None) -> Forms:
        return [lambda: x.argmin(axis)]

    def argMax(self, x: Array, axis: int | None) -> Forms:
        return [lambda: x.argmax(axis)]

    def mean(self, x: Array, axis: int | None) -> Forms:
        dtype = "float32" if x.dtype == "float16" else None
        return [lambda: x.mean(axis, dtype)]

    def variance(self, x: Array, axis: int | None) -> Forms:
        dtype = "float32" if x.dtype == "float16" else None
        if self.on_gpu and dtype:  # CuPy would still count in 16 bits, and overflow
            return [lambda: x.astype(dtype).var(axis)]
        return [lambda: x.var(axis, dtype)]

    def softmax(self, x: Array, axis: int) -> Forms:
        dtype = "float32" if x.dtype == "float16" else None

        def run() -> Array:
            powers = self.xp.exp(x - x.max(axis, keepdims=True))
            powers /= powers.sum(axis, dtype, keepdims=True)
            return powers

        return [run]

    def normalize(self, x: Array, axis: int) -> Forms:
        dtype = "float32" if x.dtype == "float16" else None
        return [lambda: x / self.xp.sqrt((x * x).sum(axis, dtype, keepdims=True)).astype(x.dtype)]

    def topK(self, x: Array, k: int, axis: int | None, smallest: bool) -> Forms:
        xp, along = self.xp, axis or 0
        before = (slice(None),) * along

        def best(is_sorted: bool) -> Array:
            keys = x.ravel() if axis is None else x
            kth = k - 1 if smallest else keys.shape[along] - k
            order = xp.argsort(keys, along) if is_sorted else xp.argpartition(keys, kth, along)
            indices = order[(*before, slice(k) if smallest else slice(None, -k - 1, -1))]
            if not is_sorted:
                ranks = xp.argsort(xp.take_along_axis(keys, indices, along), along)
                indices = xp.take_along_axis(indices, ranks if smallest else xp.flip(ranks, along), along)
            return xp.take_along_axis(keys, indices, along)

        # CuPy's `argpartition` sorts everything anyway.
        return [lambda: best(self.on_gpu)]

    def nearest(self, x: Array, y: Array, k: int) -> Forms:
        return [lambda: self.topK(x @ y.T, k, 1, False)[0]()]

    def scan(self, x: Array, axis: int | None, to: str | None) -> Forms:
        dtype = to or (x.dtype if x.itemsize >= 4 else None)
        return [lambda: x.cumsum(axis, dtype)]

    def sort(self, x: Array, axis: int | None, descending: bool) -> Forms:
        xp = self.xp

        def by(**options: Any) -> Array:
            return xp.flip(xp.sort(x, axis, **options), axis or 0) if descending else xp.sort(x, axis, **options)

        # NumPy's stable sort of narrow integers is a radix sort.
        return [by, lambda: by(kind="stable")] if x.itemsize <= 2 and x.dtype.kind != "f" and not self.on_gpu else [by]

    def argSort(self, x: Array, axis: int | None, descending: bool) -> Forms:
        xp = self.xp

        def by(**options: Any) -> Array:
            return xp.flip(xp.argsort(x, axis, **options), axis or 0) if descending else xp.argsort(x, axis, **options)

        def stable() -> Array:
            keys = x if not descending else -x if x.dtype.kind == "f" else ~x
            return xp.argsort(keys, axis, kind="stable")

        return CheckedBy(stable, by, *([lambda: by(kind="stable")] if x.itemsize <= 2 and not self.on_gpu else []))

    def gather(self, x: Array, indices: Array) -> Forms:
        return [lambda: x.take(indices, 0), lambda: x[indices]]

    def scatter(self, x: Array, indices: Array, out: Array, reduce: str | None) -> Forms:
        if not reduce:
            return [lambda: out.__setitem__(indices, x)]

        def add(target: Array = out) -> Array:
            self.xp.add.at(target, indices, x)
            return target

        def count() -> Array:
            return self.xp.bincount(indices, x, len(out))

        can_count = x.ndim == 1 and not self.on_gpu
        return CheckedBy(lambda: add(self.xp.zeros_like(out)), add, *([count] if can_count else []))

    def select(self, x: Array, mask: Array) -> Forms:
        flags = mask.view(bool)
        return [lambda: x[flags], lambda: x.take(flags.nonzero()[0], 0)]

    def nonzero(self, mask: Array) -> Forms:
        flags = mask.view(bool)
        return [lambda: flags.nonzero()[0]]

    def fill(self, out: Array, value: int) -> Forms:
        return [lambda: out.fill(value)]

    def copy(self, x: Array, out: Array) -> Forms:
        return [lambda: self.xp.copyto(out, x)]

    copyTensor = copy

    def contiguous(self, x: Array) -> Forms:
        return [lambda: x.copy("C")]

    def equals(self, x: Array, lastDiffers: bool) -> Forms:
        y = x.copy()
        if lastDiffers:
            y[-1] = 0
        return [lambda: bool(self.xp.array_equal(x, y))]

    def copyRanges(
        self, x: Array, out: Array, sourceBegins: Array, targetBegins: Array, lengths: Array, longest: int
    ) -> Forms:
        def by_slices() -> None:
            for source, target, length in zip(sourceBegins.tolist(), targetBegins.tolist(), lengths.tolist()):
                out[target : target + length] = x[source : source + length]

        def by_indices() -> None:
            counts = lengths.astype("int64")
            within = numpy.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
            out[targetBegins.repeat(counts) + within] = x[sourceBegins.repeat(counts) + within]

        return [by_slices if longest > 64 else by_indices]

    def axpy(self, x: Array, y: Array, out: Array) -> Forms:
        return [lambda: numpy.add(numpy.multiply(x, 1.5, out), y, out)]

    def axpy16(self, x: Array, y: Array, out: Array) -> Forms:
        return self.axpy(x, y, out)

    def gelu(self, x: Array, out: Array) -> Forms:
        return [lambda: numpy.multiply(0.5 * x, 1 + numpy.tanh(0.7978845608 * (x + 0.044715 * x * x * x)), out)]

    def bias(self, x: Array, y: Array, out: Array, width: int) -> Forms:
        rows, results = x.reshape(-1, width), out.reshape(-1, width)
        return [lambda: self.xp.add(rows, y, results)]

    def gray(self, x: Array, out: Array) -> Forms:
        pixels, weights = x.reshape(-1, 3), numpy.array(GRAY, "float32")
        return [lambda: pixels.astype("float32") @ weights]

    def convolve(self, x: Array, y: Array, out: Array, width: int) -> Forms:
        image, height = x.reshape(-1, width), len(x) // width
        shifted = [image[r : height - 2 + r, c : width - 2 + c] for r in range(3) for c in range(3)]
        return [lambda: sum(view * weight for view, weight in zip(shifted, y))]

    def rowDots(self, x: Array, y: Array, width: int) -> Forms:
        rows = x.reshape(-1, width)
        return [lambda: rows @ y]

    def rowSoftmax(self, x: Array, width: int) -> Forms:
        return self.softmax(x.reshape(-1, width), 1)

    def product(self, x: Array, y: Array, width: int) -> Forms:
        a, b = x.reshape(width, width), y.reshape(width, width)
        return [lambda: a @ b]

    def histogram(self, x: Array, bins: int) -> Forms:
        return [lambda: self.xp.bincount(x, minlength=bins)]

    def branches(self, x: Array, out: Array, branches: int, depth: int, steps: int) -> Forms:
        def run() -> Array:
            values = x
            for _ in range(depth * steps):
                values = (values ^ (values >> 15)) * numpy.uint32(0x2C1B3C6D)
            return values

        return [run]

    def countKeys(self, keys: Array, groups: int) -> Forms:
        return self.histogram(keys, groups)

    def sumGroups(self, keys: Array, x: Array, groups: int) -> Forms:
        return [lambda: self.xp.bincount(keys, x, groups)]

    def softmaxRows(self, x: Array, n: int) -> Forms:
        return self.rowSoftmax(x, n)

    def dotRows(self, x: Array, y: Array, n: int) -> Forms:
        return self.rowDots(x, y, n)

    def multiplySparse(self, rows: Array, columns: Array, values: Array, x: Array) -> Forms:
        return [lambda: self.xp.bincount(rows, values * x[columns], len(x))]
