"""The other end of benchmarks/each-cpu.ts: the loops of each-loops.ts in Numba, with parallel=True.

A line of JSON sets a loop up, and is answered with the sum of the sizes of its results, or with "absent". An empty line
runs it, and is answered with the microseconds that it took.
"""

import json
import math
import sys
from time import perf_counter
from typing import Any

try:
    import numba
    import numpy
    from numba import float64, prange
except ImportError:
    for _ in sys.stdin:
        print("absent", flush=True)
    sys.exit()

SETTLING_SECONDS = 0.01  # as in bench/benchmarks/settled.ts

Array = Any


def saxpy(x: Array, y: Array, out: Array, n: int, m: int) -> None:
    for i in prange(len(out)):
        out[i] = 0.7 * x[i] + y[i]


def silu(x: Array, y: Array, out: Array, n: int, m: int) -> None:
    for i in prange(len(out)):
        out[i] = x[i] / (1 + math.exp(-float64(x[i])))


def gelu(x: Array, y: Array, out: Array, n: int, m: int) -> None:
    for i in prange(len(out)):
        v = float64(x[i])
        out[i] = 0.5 * v * (1 + math.tanh(0.7978845608 * (v + 0.044715 * v**3)))


def stencil(x: Array, y: Array, out: Array, n: int, m: int) -> None:
    for i in prange(len(out)):
        row, column = numba.int64(i) // n, numba.int64(i) % n
        if 1 <= row < n - 1 and 1 <= column < n - 1:
            at = numba.int64(i)
            out[i] = 0.2 * (float64(x[at]) + x[at - 1] + x[at + 1] + x[at - n] + x[at + n])


def convolution(x: Array, y: Array, out: Array, n: int, m: int) -> None:
    for i in prange(len(out)):
        row, column = numba.int64(i) // n, numba.int64(i) % n
        if 1 <= row < n - 1 and 1 <= column < n - 1:
            total = 0.0
            for r in range(-1, 2):
                for c in range(-1, 2):
                    total += float64(x[(row + r) * n + column + c]) * y[(r + 1) * 3 + c + 1]
            out[i] = total


def dots(x: Array, y: Array, out: Array, n: int, m: int) -> None:
    for i in prange(len(out)):
        total = 0.0
        for k in range(n):
            total += float64(x[i * n + k]) * y[k]
        out[i] = total


def product(x: Array, y: Array, out: Array, n: int, m: int) -> None:
    for i in prange(len(out)):
        row, column = numba.int64(i) // n, numba.int64(i) % n
        total = 0.0
        for k in range(n):
            total += float64(x[row * n + k]) * y[k * n + column]
        out[i] = total


def mandelbrot(x: Array, y: Array, out: Array, n: int, m: int) -> None:
    for i in prange(len(out)):
        cx, cy = 3 * (numba.int64(i) % n) / n - 2, 3 * (numba.int64(i) // n) / n - 1.5
        steps, a, b = 0, 0.0, 0.0
        while steps < 256 and a * a + b * b <= 4:
            a, b = a * a - b * b + cx, 2 * a * b + cy
            steps += 1
        out[i] = steps


def bodies(x: Array, y: Array, out: Array, n: int, m: int) -> None:
    for i in prange(n):
        px, py, pz = float64(x[4 * i]), float64(x[4 * i + 1]), float64(x[4 * i + 2])
        ax, ay, az = 0.0, 0.0, 0.0
        for j in range(n):
            dx, dy, dz = x[4 * j] - px, x[4 * j + 1] - py, x[4 * j + 2] - pz
            square = dx * dx + dy * dy + dz * dz + 0.01
            pull = x[4 * j + 3] / (square * math.sqrt(square))
            ax, ay, az = ax + dx * pull, ay + dy * pull, az + dz * pull
        out[3 * i], out[3 * i + 1], out[3 * i + 2] = ax, ay, az


def means(x: Array, y: Array, out: Array, n: int, m: int) -> None:
    for i in prange(len(out)):
        point = x[i * 64 : i * 64 + 64]
        best, least = 0, math.inf
        for centre in range(m):
            distance = 0.0
            for d in range(64):
                distance += (float64(point[d]) - y[centre * 64 + d]) ** 2
            if distance < least:
                best, least = centre, distance
        out[i] = best


def histogram(x: Array, y: Array, out: Array, n: int, m: int) -> None:
    for i in range(len(x)):
        out[int(x[i] * 256.0)] += 1


def random_floats(length: int, seed: int) -> Array:
    """As randomFloats in each-workloads.ts."""
    bits = (numpy.arange(length, dtype="uint32") ^ numpy.uint32(seed << 27)) * numpy.uint32(0x9E3779B1)
    bits = (bits ^ bits >> 16) * numpy.uint32(0x21F0AAAD)
    bits = (bits ^ bits >> 15) * numpy.uint32(0x735A2D97)
    return (((bits ^ bits >> 15) >> 8) / 2**24).astype("float32")


def main() -> None:
    for line in sys.stdin:
        if line.strip():
            sizes = json.loads(line)
            loop = numba.njit(globals()[sizes["part"]], parallel=sizes["part"] != "histogram", error_model="numpy")
            out = numpy.zeros(sizes["out"], "float32")
            args = random_floats(sizes["x"], 1), random_floats(sizes["y"], 2), out, sizes["n"], sizes["m"]
            loop(*args)
            print(abs(out).sum(dtype="float64"), flush=True)
            continue
        spent = 0.0
        while spent < SETTLING_SECONDS:
            started = perf_counter()
            loop(*args)
            spent += perf_counter() - started
        started = perf_counter()
        loop(*args)
        print((perf_counter() - started) * 1e6, flush=True)


if __name__ == "__main__":
    main()
