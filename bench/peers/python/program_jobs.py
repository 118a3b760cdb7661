"""The works of bench/benchmarks/programs.ts, which call examples/beside-pytorch/programs.py."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path

ITERATIONS = 10


def work_of(device: str, request: str) -> Callable[[], object]:
    sys.path.insert(0, str(Path(__file__).parents[3] / "examples" / "beside-pytorch"))
    torch, programs = importlib.import_module("torch"), importlib.import_module("programs")
    name, _, file = request.partition(" ")
    kind, *rest = name.split("-")
    if kind == "group":
        return lambda: programs.group_by(file, device)
    if kind == "kmeans":
        n, d, k = map(int, rest)
        points, initial = torch.rand(n, d, device=device), torch.rand(k, d, device=device)
        return lambda: programs.kmeans(points, initial, ITERATIONS)
    n, d, batch, kinds = map(int, rest[1:])
    rows, queries = (torch.rand(count, d, dtype=getattr(torch, rest[0]), device=device) for count in (n, batch))
    categories = torch.randint(kinds, (n,), dtype=torch.int32, device=device)
    prices = 100 * torch.rand(n, device=device)
    return lambda: programs.search(rows, categories, prices, queries, 0, 50, 10)
