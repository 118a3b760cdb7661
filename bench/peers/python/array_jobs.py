"""The works of bench/benchmarks/array-works.ts in NumPy or PyTorch, whose module is `xp`."""

from collections.abc import Callable
from functools import partial
from math import isqrt
from typing import Any

Array = Any
Way = tuple[Callable[..., object], list[Any]]


class Jobs:
    """A work gives its ways, each a function and its arguments, so that `torch.compile` can take the function."""

    def __init__(self, xp: Any, device: str) -> None:
        self.xp, self.device, self.is_torch = xp, device, xp.__name__ == "torch"
        self.length = 2**24 if device == "cpu" else 2**26

    def floats(self, *shape: int) -> Array:
        shape = shape or (self.length,)
        if self.is_torch:
            return self.xp.rand(shape, device=self.device)
        return self.xp.random.default_rng().random(shape, "float32")

    def halves(self, *shape: int) -> Array:
        return self.floats(*shape).half() if self.is_torch else self.floats(*shape).astype("float16")

    def rows(self, width: int) -> Array:
        return self.floats(self.length // width, width)

    def expression(self, name: str) -> Way | None:
        xp, side, height = self.xp, isqrt(self.length), self.length // 1024
        floats, halves = self.floats, self.halves

        def huber(x: Array, y: Array) -> Array:
            error = abs(x - y)
            return xp.where(error < 0.5, error * error, error - 0.25)

        def adam(p: Array, g: Array, m: Array, v: Array) -> Array:
            return p - 0.001 * (0.9 * m + 0.1 * g) / (xp.sqrt(0.999 * v + 0.001 * g * g) + 1e-8)

        def pair() -> list[Array]:
            return [floats(), floats()]

        def count(x: Array, y: Array) -> Array:
            return xp.count_nonzero((x > 0.5) & (y < 0.25))

        works: dict[str, tuple[Callable[..., object], Callable[[], list[Array]]]] = {
            "affine": (
                lambda x, mean, scale: (x - mean) * scale + 0.5,
                lambda: [self.rows(1024), floats(1024), floats(1024)],
            ),
            "transposed": (lambda x, y: 0.5 * (x + y.T) - 1, lambda: [self.rows(side), self.rows(side)]),
            "blend": (lambda x, y: xp.clip(x + 1.5 * (y - x), 0, 1), pair),
            "gate": (lambda x, y: x / (1 + xp.exp(-x)) * y, lambda: [halves(), halves()]),
            "outer": (lambda column, row: xp.exp(-((column - row) ** 2) * 3), lambda: [floats(side, 1), floats(side)]),
            "distance": (lambda x, y: xp.sqrt((x - 0.25) ** 2 + (y - 0.75) ** 2), pair),
            "norm": (
                lambda x, mean, spread, gain, bias: (x - mean) / xp.sqrt(spread + 0.01) * gain + bias,
                lambda: [halves(height, 1024), halves(height, 1), halves(height, 1), halves(1024), halves(1024)],
            ),
            "huber": (huber, pair),
            "gelu": (lambda x: 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x))), lambda: [floats()]),
            "adam": (adam, lambda: pair() + pair()),
            "squared": (lambda x, y: ((x - y) ** 2).sum(), pair),
            "squared-rows": (lambda rows, q: ((rows - q) ** 2).sum(1), lambda: [self.rows(384), floats(384)]),
            "weighted": (lambda x, weight: (x * weight).mean(), pair),
            "masked": (count, pair),
        }
        return (works[name][0], works[name][1]()) if name in works else None

    def softmax(self, rows: Array) -> Array:
        if self.is_torch:
            return rows.softmax(1)
        powers = self.xp.exp(rows - rows.max(1, keepdims=True))
        powers /= powers.sum(1, keepdims=True)
        return powers

    def grouping(self, kind: str, size: int) -> list[Way]:
        """Only for PyTorch."""
        xp = self.xp
        if kind == "normalize":
            ways = [xp.nn.functional.normalize, lambda rows: rows / xp.linalg.vector_norm(rows, dim=1, keepdim=True)]
            return [(way, [self.rows(size)]) for way in ways]
        if kind == "search":
            given = [self.floats(self.length // 4).sort()[0], self.floats(self.length // 4)]
            return [(partial(xp.searchsorted, out_int32=narrow), given) for narrow in (False, True)]
        keys = xp.randint(size, (self.length,), dtype=xp.int32, device=self.device)
        if kind == "unique":
            return [(partial(xp.unique, return_counts=True), [keys])]
        given = [keys, self.floats()]
        return [
            (partial(xp.bincount, minlength=size), given),
            (lambda keys, x: xp.zeros(size, device=self.device).index_add_(0, keys, x), given),
        ]

    def ways_of(self, name: str) -> list[Way]:
        if way := self.expression(name):
            return [way]
        kind, *sizes = name.split("-")
        numbers = [int(size) for size in sizes]
        if kind == "softmax":
            return [(self.softmax, [self.rows(*numbers)])]
        if kind in ("normalize", "scatter", "unique", "search"):
            return self.grouping(kind, sum(numbers))
        method = {"max": "amax", "argMax": "argmax", "variance": "var"}.get(kind, kind)
        reduce = partial(getattr(self.xp, method), **({"correction": 0} if self.is_torch and method == "var" else {}))
        if not numbers:
            return [(reduce, [self.floats()])]
        given = [self.rows(numbers[1]), numbers[0]]
        return [(reduce, given), *([(self.xp.max, given)] if self.is_torch and kind == "argMax" else [])]
