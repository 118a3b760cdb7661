"""PyTorch's side of benchmarks/ipc.ts. Arguments: the socket, an npy file and the GPU. It answers each line.

"loan" and "file" give the sum of the vector, which arrives that way. "queue VALUE" fills a tensor of its own, has another
process sum that through torch.multiprocessing, and gives the microseconds and the sum.
"""

import sys
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy
import torch

sys.path.insert(0, str(Path(__file__).parents[3] / "python"))
import uvec_client


def consume(tensors: Any, sums: Any) -> None:
    while (tensor := tensors.get()) is not None:
        sums.put(tensor.sum().item())


def main(path: str, file: str, device: str) -> None:
    context = torch.multiprocessing.get_context("spawn")
    tensors, sums = context.SimpleQueue(), context.SimpleQueue()
    consumer = context.Process(target=consume, args=(tensors, sums))
    consumer.start()
    with uvec_client.connect(path) as peer:
        own = torch.empty(peer.list()[0]["length"], device=device)
        for line in sys.stdin:
            way, *value = line.split()
            if way == "loan":
                with peer.borrow("v", "read", device=device) as loan:
                    total = torch.as_tensor(loan, device=device).sum().item()
                print(total, flush=True)
            elif way == "file":
                print(torch.from_numpy(numpy.load(file)).to(device).sum().item(), flush=True)
            else:
                started = perf_counter()
                tensors.put(own.fill_(float(value[0])))
                total = sums.get()
                print((perf_counter() - started) * 1e6, total, flush=True)
    tensors.put(None)
    consumer.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
