"""The jobs of bench/benchmarks/each-jobs.ts as array code. Each gives the ways that its library has to do it."""

from collections.abc import Callable

LENGTH, SIDE = 2**26, 2**20

Work = Callable[[], object]


def in_pytorch(kind: str, detail: str) -> list[Work]:
    import torch

    if kind in ("histogram", "sums"):
        count = int(detail)
        keys = torch.randint(count, (LENGTH,), dtype=torch.int32, device="cuda")
        x = torch.rand(LENGTH, device="cuda") if kind == "sums" else torch.ones_like(keys)
        return [
            lambda: torch.bincount(keys, x if kind == "sums" else None, count),
            lambda: torch.zeros(count, dtype=x.dtype, device="cuda").index_add_(0, keys, x),
            *([lambda: torch.histc(keys, count, 0, count)] if kind == "histogram" else []),
        ]
    if kind in ("softmax", "dots"):
        width = int(detail)
        rows, y = torch.rand(LENGTH // width, width, device="cuda"), torch.rand(width, device="cuda")
        return [lambda: rows.softmax(1)] if kind == "softmax" else [lambda: rows @ y]
    return []


def in_cupy(kind: str, detail: str) -> list[Work]:
    import cupy

    generator = cupy.random.default_rng(1)
    if kind in ("histogram", "sums"):
        count = int(detail)
        keys = generator.integers(0, count, LENGTH, "int32")
        x = generator.random(LENGTH, "float32") if kind == "sums" else None
        return [
            lambda: cupy.bincount(keys, x, count),
            lambda: cupy.add.at(cupy.zeros(count, "int32" if x is None else "float32"), keys, 1 if x is None else x),
        ]
    if kind == "sparse":
        from cupyx.scipy.sparse import csr_matrix

        starts = cupy.arange(0, 16 * SIDE + 1, 16, "int32")
        if detail == "long":
            starts = cupy.append(starts, cupy.int32(17 * SIDE))
        entries = int(starts[-1])
        parts = generator.random(entries, "float32"), generator.integers(0, SIDE, entries, "int32"), starts
        matrix, vector = csr_matrix(parts, (len(starts) - 1, SIDE)), generator.random(SIDE, "float32")
        matrix.sum_duplicates()
        return [lambda: matrix @ vector]
    if kind == "option":
        draws: list[Callable[[], cupy.ndarray]] = [
            lambda: generator.standard_normal(LENGTH, detail),
            lambda: cupy.random.standard_normal(LENGTH, detail),
        ]

        def price(draw: Callable[[], cupy.ndarray]) -> Work:
            return lambda: cupy.maximum(100 * cupy.exp(0.03 + 0.2 * draw()) - 100, 0).sum()

        return [price(draw) for draw in draws]
    return []


def ways_of(library: str, name: str) -> list[Work]:
    kind, _, detail = name.partition("-")
    return (in_pytorch if library == "PyTorch" else in_cupy)(kind, detail)
