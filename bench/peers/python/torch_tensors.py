# Times PyTorch's copy_. A line of JSON sets up a layout; an empty line runs it and prints the milliseconds.
import json
import sys
import time

import torch

for line in sys.stdin:
    if line.strip():
        layout = json.loads(line)
        values = torch.randint(0, 251, (layout["length"],), device="cuda").to(getattr(torch, layout["dtype"]))
        source = values.as_strided(layout["shape"], layout["strides"])
        target = torch.empty(layout["shape"], dtype=source.dtype, device="cuda")
        assert torch.equal(target.copy_(source), source)
        print(0, flush=True)
        continue
    spent = elapsed = 0
    while spent < 0.01:  # as in bench/benchmarks/settled.ts
        spent += elapsed
        start = time.perf_counter()
        target.copy_(source)
        torch.cuda.synchronize()
        elapsed = time.perf_counter() - start
    print(elapsed * 1e3, flush=True)
