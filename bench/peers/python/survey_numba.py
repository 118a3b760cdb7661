"""The survey's kernels as loops in Numba, on the CPU. Each is tried on all cores and on one."""

import math
from types import FunctionType
from typing import Any

import numba
import numpy
import survey_numba_jobs as jobs
from numba import prange
from numpy import float32
from survey_library import Array, Arrays, Forms


def axpy(x: Array, y: Array, out: Array) -> None:
    for i in prange(len(out)):
        out[i] = float32(1.5) * x[i] + y[i]


def gelu(x: Array, out: Array) -> None:
    for i in prange(len(out)):
        inner = float32(0.7978845608) * (x[i] + float32(0.044715) * x[i] * x[i] * x[i])
        out[i] = float32(0.5) * x[i] * (float32(1) + math.tanh(inner))


def bias(x: Array, y: Array, out: Array) -> None:
    for row in prange(len(x)):
        for k in range(len(y)):
            out[row, k] = x[row, k] + y[k]


def gray(x: Array, out: Array) -> None:
    for i in prange(len(out)):
        out[i] = float32(0.299) * x[3 * i] + float32(0.587) * x[3 * i + 1] + float32(0.114) * x[3 * i + 2]


def convolve(x: Array, y: Array, out: Array) -> None:
    for row in prange(len(out)):
        for column in range(out.shape[1]):
            total = float32(0)
            for r in range(3):
                for c in range(3):
                    total += x[row + r, column + c] * y[3 * r + c]
            out[row, column] = total


def row_dots(x: Array, y: Array, out: Array) -> None:
    for row in prange(len(x)):
        total = float32(0)
        for k in range(len(y)):
            total += x[row, k] * y[k]
        out[row] = total


def softmax(x: Array, out: Array) -> None:
    for row in prange(len(x)):
        most, total = x[row].max(), float32(0)
        for k in range(x.shape[1]):
            out[row, k] = math.exp(x[row, k] - most)
            total += out[row, k]
        for k in range(x.shape[1]):
            out[row, k] /= total


def histogram(x: Array, counts: Array) -> None:
    for part in prange(len(counts)):
        for value in x[part * len(x) // len(counts) : (part + 1) * len(x) // len(counts)]:
            counts[part, value] += 1


def copy_ranges(x: Array, out: Array, sources: Array, targets: Array, lengths: Array) -> None:
    for at in prange(len(lengths)):
        source, target = x[sources[at] :], out[targets[at] :]
        for k in range(lengths[at]):
            target[k] = source[k]


class Numba(Arrays):
    version = str(numba.__version__)

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.compiled: dict[Any, list[Any]] = {}

    def both(self, loop: Any) -> list[Any]:
        """The loop for all cores, and for one."""
        if loop not in self.compiled:
            # The cache on disk knows a function by its name and not by its options, so the second needs another.
            serial = FunctionType(loop.__code__, loop.__globals__)
            serial.__qualname__ = f"{loop.__name__}_serial"
            jit = numba.njit
            self.compiled[loop] = [jit(f, parallel=f is loop, fastmath=True, cache=True) for f in (loop, serial)]
        return self.compiled[loop]

    def forms(self, loop: Any, *args: Array) -> Forms:
        parallel, serial = self.both(loop)
        return [lambda: parallel(*args), lambda: serial(*args)]

    def axpy(self, x: Array, y: Array, out: Array) -> Forms:
        return self.forms(axpy, x, y, out)

    def gelu(self, x: Array, out: Array) -> Forms:
        return self.forms(gelu, x, out)

    def bias(self, x: Array, y: Array, out: Array, width: int) -> Forms:
        return self.forms(bias, x.reshape(-1, width), y, out.reshape(-1, width))

    def gray(self, x: Array, out: Array) -> Forms:
        return self.forms(gray, x, out)

    def convolve(self, x: Array, y: Array, out: Array, width: int) -> Forms:
        return self.forms(convolve, x.reshape(-1, width), y, out.reshape(-1, width - 2))

    def rowDots(self, x: Array, y: Array, out: Array, width: int) -> Forms:
        return self.forms(row_dots, x.reshape(-1, width), y, out)

    def rowSoftmax(self, x: Array, out: Array, width: int) -> Forms:
        return self.forms(softmax, x.reshape(-1, width), out.reshape(-1, width))

    def histogram(self, x: Array, bins: int) -> Forms:
        def run(count: Any, parts: int) -> Array:
            counts = numpy.zeros((parts, bins), "int32")
            count(x, counts)
            return counts.sum(0, "int32") if parts > 1 else counts

        (parallel, serial), threads = self.both(histogram), numba.get_num_threads()
        return [lambda: run(parallel, threads), lambda: run(serial, 1)]

    def countKeys(self, keys: Array, groups: int) -> Forms:
        return self.histogram(keys, groups)

    def sumGroups(self, keys: Array, x: Array, groups: int) -> Forms:
        def run(add_up: Any, parts: int) -> Array:
            sums = numpy.zeros((parts, groups), "float32")
            add_up(keys, x, sums)
            return sums.sum(0) if parts > 1 else sums

        (parallel, serial), threads = self.both(jobs.sum_groups), numba.get_num_threads()
        return [lambda: run(parallel, threads), lambda: run(serial, 1)]

    def softmaxRows(self, x: Array, out: Array, n: int) -> Forms:
        return self.rowSoftmax(x, out, n)

    def dotRows(self, x: Array, y: Array, out: Array, n: int) -> Forms:
        return self.rowDots(x, y, out, n)

    def multiplySparse(self, rows: Array, columns: Array, values: Array, x: Array, out: Array) -> Forms:
        starts = numpy.searchsorted(rows, numpy.arange(len(out) + 1))
        return self.forms(jobs.multiply_sparse, starts, columns, values, x, out)

    def attractInTiles(self, x: Array, out: Array) -> Forms:
        return self.forms(jobs.attract, x.reshape(-1, 4), out.reshape(-1, 3))

    def transform(self, x: Array, roots: Array, out: Array) -> Forms:
        return self.forms(jobs.transform, x, roots, out)

    def invertBatches(self, x: Array, out: Array) -> Forms:
        return self.forms(jobs.invert, x.reshape(jobs.BATCH, -1), out.reshape(jobs.BATCH, -1))

    def priceOption(self, out: Array, paths: int) -> Forms:
        return self.forms(jobs.price_option, paths, out)

    def copyRanges(self, x: Array, out: Array, sourceBegins: Array, targetBegins: Array, lengths: Array) -> Forms:
        return self.forms(copy_ranges, x, out, sourceBegins, targetBegins, lengths)
