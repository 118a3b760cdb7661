"""The works of bench/benchmarks/products.ts in NumPy or PyTorch, whose module is `xp`. TF32 is off by default."""

from collections.abc import Callable
from typing import Any

Array = Any


def ways_of(xp: Any, device: str, name: str) -> list[Callable[[], object]]:
    kind, dtype, *rest = name.split("-")
    sizes, is_torch = [int(size) for size in rest], xp.__name__ == "torch"
    # Neither library multiplies bytes quickly.
    dtype = "float32" if dtype == "uint8" else dtype

    def make(*shape: int) -> Array:
        if is_torch:
            return (xp.rand(shape, device=device) * 2 - 1).to(getattr(xp, dtype))
        return xp.random.default_rng().random(shape, dtype) * 2 - 1

    if kind == "network":
        x, first, second = make(sizes[0], 768), make(3072, 768), make(768, 3072)
        inner, outer, linear = make(3072), make(768), xp.nn.functional.linear
        return [lambda: linear(linear(x, first, inner).relu_(), second, outer)]
    a, b = make(sizes[0], sizes[2]), make(sizes[1], sizes[2])
    if kind == "matmul":
        return [lambda: a @ b.T]
    count = sizes[3]
    if not is_torch:
        return [lambda: xp.argpartition(a @ b.T, -count)[:, -count:]]
    if kind == "dot":
        return [lambda: (a @ b.T).topk(count)]
    return [lambda: xp.cdist(a, b).min(1), lambda: xp.addmm((b * b).sum(1), a, b.T, alpha=-2).min(1)]
