"""Growing a tensor on the GPU by appends, with doubling by hand."""

from collections.abc import Callable
from time import perf_counter

import torch


def grow(_library: object, length: int, calls: int, cold: bool = False) -> list[Callable[[int], float]]:
    """A cold run starts and ends with an empty cache."""
    source = torch.empty(length, dtype=torch.int32, device="cuda")

    def append_all(value: int) -> float:
        source.fill_(value)
        torch.cuda.synchronize()
        started = perf_counter()
        buffer = torch.empty_like(source)
        capacity = length
        for size in range(0, calls * length, length):
            if size == capacity:
                capacity *= 2
                larger = source.new_empty(capacity)
                larger[:size] = buffer
                buffer = larger
            buffer[size : size + length] = source
        torch.cuda.synchronize()
        time = perf_counter() - started
        if buffer[length - 1 : calls * length : length].tolist() != [value] * calls:
            raise AssertionError("an append was lost")
        return time

    def run(value: int) -> float:
        if cold:
            torch.cuda.empty_cache()
        time = append_all(value)
        if cold:
            torch.cuda.empty_cache()
        return time

    return [run]
