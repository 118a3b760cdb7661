"""The kernels of bench/real-kernels.ts as loops in Numba, where the older ones of the survey are not the same."""

import math

import numba
import numpy
from numba import prange
from numpy import float32, uint64
from survey_library import Array

P, GAP, HALF, BATCH = uint64(0xFFFFFFFF00000001), uint64(0xFFFFFFFF), uint64(32), 16


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def add(a: uint64, b: uint64) -> uint64:
    total = a + b
    return total - P if total < a or total >= P else total


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def multiply(a: uint64, b: uint64) -> uint64:
    first = (a >> HALF) * (b & GAP) + ((a & GAP) * (b & GAP) >> HALF)
    second = (a & GAP) * (b >> HALF) + (first & GAP)
    low, high = a * b, (a >> HALF) * (b >> HALF) + (first >> HALF) + (second >> HALF)
    top = high >> HALF
    return uint64(add(low - top - GAP if low < top else low - top, (high & GAP) * GAP))


def sum_groups(keys: Array, x: Array, sums: Array) -> None:
    for part in prange(len(sums)):
        for i in range(part * len(x) // len(sums), (part + 1) * len(x) // len(sums)):
            sums[part, keys[i]] += x[i]


def multiply_sparse(starts: Array, columns: Array, values: Array, x: Array, out: Array) -> None:
    for row in prange(len(out)):
        total = float32(0)
        for e in range(starts[row], starts[row + 1]):
            total += values[e] * x[columns[e]]
        out[row] = total


def attract(x: Array, out: Array) -> None:
    for i in prange(len(x)):
        ax = ay = az = float32(0)
        for k in range(len(x)):
            dx, dy, dz = x[k, 0] - x[i, 0], x[k, 1] - x[i, 1], x[k, 2] - x[i, 2]
            inverse = float32(1) / numpy.sqrt(dx * dx + dy * dy + dz * dz + float32(0.01))
            pull = x[k, 3] * inverse * inverse * inverse
            ax, ay, az = ax + dx * pull, ay + dy * pull, az + dz * pull
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


def transform(x: Array, roots: Array, out: Array) -> None:
    out[:] = x
    for level in range(round(math.log2(len(x)))):
        half = 1 << level
        for i in prange(len(x) // 2):
            j = numpy.int64(i) & (half - 1)
            at = 2 * numpy.int64(i) - j
            u, v = out[at], multiply(out[at + half], roots[half + j])
            out[at], out[at + half] = add(u, v), u - v + P if u < v else u - v


def invert(x: Array, out: Array) -> None:
    for i in prange(x.shape[1]):
        square, inverse, left = uint64(1), uint64(1), P - uint64(2)
        for k in range(BATCH):
            out[k, i] = square
            square = multiply(square, x[k, i])
        while left > 0:
            if left & uint64(1):
                inverse = multiply(inverse, square)
            square, left = multiply(square, square), left >> uint64(1)
        for k in range(BATCH - 1, -1, -1):
            out[k, i] = multiply(inverse, out[k, i])
            inverse = multiply(inverse, x[k, i])


def price_option(paths: int, out: Array) -> None:
    total = 0.0
    for i in prange(paths):
        a, b, c, d, low, high = uint64(i), uint64(0), uint64(0), uint64(0), uint64(42), uint64(0)
        for _ in range(10):
            first, second = a * uint64(0xD2511F53), c * uint64(0xCD9E8D57)
            a, b, c, d = (second >> HALF) ^ b ^ low, second & GAP, (first >> HALF) ^ d ^ high, first & GAP
            low, high = (low + uint64(0x9E3779B9)) & GAP, (high + uint64(0xBB67AE85)) & GAP
        radius = math.sqrt(-2 * math.log((float(a) + 1) * 2.0**-32))
        total += max(100 * math.exp(0.03 + 0.2 * radius * math.cos(2 * math.pi * float(c) * 2.0**-32)) - 100, 0)
    out[0] = total
