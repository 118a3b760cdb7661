"""The peers of benchmarks/files.ts. The argument is the GPU. It answers each line, "WAY PATH", with microseconds.

"load" is safetensors with PyTorch, "numpy" is numpy.load, and "save" writes what "load" has last read, and syncs it.
"""

import os
import sys
from time import perf_counter

import numpy
import safetensors.torch
import torch


def main(device: str) -> None:
    tensors: dict[str, torch.Tensor] = {}
    for line in sys.stdin:
        way, path = line.rstrip("\n").split(" ", 1)
        if way == "load":
            tensors.clear()
        started = perf_counter()
        if way == "load":
            tensors = safetensors.torch.load_file(path, device=device)
            torch.cuda.synchronize(device)
        elif way == "numpy":
            array = numpy.load(path)
        else:
            safetensors.torch.save_file(tensors, path)
            with open(path, "rb") as file:
                os.fsync(file.fileno())
        microseconds = (perf_counter() - started) * 1e6
        if way == "numpy":
            assert array[-1] == array.size - 1
            del array
        elif way == "load":
            assert all(tensor.is_cuda and tensor[-1] == tensor.numel() - 1 for tensor in tensors.values())
        print(microseconds, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
