"""The other end of compute.ts. Arguments: the library and the device.

A line with a name sets that work up, and is answered with "ready" or "absent". An empty line runs it, and is answered
with the microseconds from the call to completion.
"""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter

import product_jobs
import program_jobs
from array_jobs import Jobs
from kernel_jobs import ways_of

LENGTH, ROWS, DIMENSIONS = 2**26, 2**20, 384
SETTLING_SECONDS = 0.01  # as in bench/benchmarks/settled.ts

Work = Callable[[], object]
Library = tuple[dict[str, Work], Work]


def pytorch(gpu: int) -> Library:
    import torch

    torch.cuda.set_device(gpu)
    x, y = (torch.rand(LENGTH, device="cuda") for _ in range(2))
    integers = torch.randint(16, (LENGTH,), dtype=torch.int32, device="cuda")
    mask, rows = y < 0.5, x.view(-1, 1024)
    matrix = torch.rand(ROWS, DIMENSIONS, dtype=torch.float16, device="cuda")
    query, picks = x[:DIMENSIONS].half(), torch.randint(ROWS, (ROWS // 4,), dtype=torch.int32, device="cuda")
    small = torch.rand(1000, device="cuda")
    works: dict[str, Work] = {
        "small-sum": small.sum,
        "small-argmax": small.argmax,
        "small-float16": small.half,
        "small-map": lambda: small * 2,
        "fused": lambda: (x * 2 + 1) * x - y,
        "sum": x.sum,
        "argmax": x.argmax,
        "row-sums": lambda: rows.sum(1),
        "row-argmax": lambda: rows.argmax(1),
        "float16": x.half,
        "top-10": lambda: x.topk(10),
        "top-1000": lambda: x.topk(1000),
        "top-rows": lambda: x.view(64, -1).topk(10),
        "top-small": lambda: x[:ROWS].topk(10),
        "scan": lambda: integers.cumsum(0, dtype=torch.int32),
        "select": lambda: x[mask],
        "gather": lambda: matrix.index_select(0, picks),
        "sort": x.sort,
        "argsort": x.argsort,
        "query": lambda: [each.cpu() for each in (matrix @ query).topk(10)],
    }
    # `torch.cuda.synchronize` also switches devices, which takes microseconds.
    return works, torch.cuda.current_stream().synchronize


def cupy_library(gpu: int) -> Library:
    import cupy

    cupy.cuda.Device(gpu).use()
    x, y = (cupy.random.random(LENGTH, "float32") for _ in range(2))
    integers, mask, rows = (y * 16).astype("int32"), y < 0.5, x.reshape(-1, 1024)
    matrix, picks = cupy.ones((ROWS, DIMENSIONS), "float16"), (y[: ROWS // 4] * ROWS).astype("int32")
    small = cupy.random.random(1000, "float32")
    works: dict[str, Work] = {
        "small-sum": small.sum,
        "small-argmax": small.argmax,
        "small-float16": lambda: small.astype("float16"),
        "sum": x.sum,
        "argmax": x.argmax,
        "row-sums": lambda: rows.sum(1),
        "row-argmax": lambda: rows.argmax(1),
        "float16": lambda: x.astype("float16"),
        "scan": lambda: integers.cumsum(dtype="int32"),
        "select": lambda: x[mask],
        "gather": lambda: matrix.take(picks, axis=0),
        "sort": lambda: cupy.sort(x),
        "argsort": x.argsort,
    }
    return works, cupy.cuda.get_current_stream().synchronize


def array_ways(library: str, device: str, name: str) -> list[Work]:
    try:
        xp = importlib.import_module("numpy" if library == "NumPy" else "torch")
    except ImportError:
        return []
    if name.startswith("product-"):
        return product_jobs.ways_of(xp, device, name.removeprefix("product-"))
    ways = Jobs(xp, device).ways_of(name)
    return [partial(xp.compile(way, dynamic=False) if library == "torch.compile" else way, *args) for way, args in ways]


def main(library: str, device: str) -> None:
    on_host: Library = ({}, lambda: None)
    open_library = cupy_library if library == "CuPy" else pytorch
    works, synchronize = on_host if device == "cpu" else open_library(int(device.split(":")[1]))

    def once(work: Work) -> float:
        started = perf_counter()
        work()
        synchronize()
        return perf_counter() - started

    ways: list[Work] = []
    for line in sys.stdin:
        if line.strip():
            name = line.strip()
            if name.startswith("program-"):
                ways = [program_jobs.work_of(device, name.removeprefix("program-"))]
            elif name.startswith(("array-", "product-")):
                ways = array_ways(library, device, name.removeprefix("array-"))
            else:
                ways = [works[name]] if name in works else ways_of(library, name)
            if len(ways) > 1 or library == "torch.compile":
                ways.sort(key=lambda way: min(once(way) for _ in range(3)))
            print("ready" if ways else "absent", flush=True)
            continue
        spent = 0.0
        # On the CPU, a library's threads take longer to settle after they have been stopped.
        while spent < SETTLING_SECONDS * (5 if library == "PyTorch" and device == "cpu" else 1):
            spent += once(ways[0])
        print(once(ways[0]) * 1e6, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
