"""The other end of compute.ts. Arguments: the library and the GPU.

A line with a name sets that work up, and is answered with "ready" or "absent". An empty line runs it, and is answered
with the microseconds from the call to completion.
"""

import sys
from collections.abc import Callable
from time import perf_counter

LENGTH = 2**26
SETTLING_SECONDS = 0.01  # as in bench/benchmarks/settled.ts

Work = Callable[[], object]
Library = tuple[dict[str, Work], Work]


def pytorch(gpu: int) -> Library:
    import torch

    torch.cuda.set_device(gpu)
    x, y = (torch.rand(LENGTH, device="cuda") for _ in range(2))
    works: dict[str, Work] = {"fused": lambda: (x * 2 + 1) * x - y}
    return works, torch.cuda.synchronize


def main(library: str, gpu: str) -> None:
    works, synchronize = {"PyTorch": pytorch}[library](int(gpu))

    def once(name: str) -> float:
        started = perf_counter()
        works[name]()
        synchronize()
        return perf_counter() - started

    name = ""
    for line in sys.stdin:
        if line.strip():
            name = line.strip()
            print("ready" if name in works else "absent", flush=True)
            continue
        spent = 0.0
        while spent < SETTLING_SECONDS:
            spent += once(name)
        print(once(name) * 1e6, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
