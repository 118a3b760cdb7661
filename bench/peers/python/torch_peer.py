# PyTorch as an expert uses it: its pool, pinned tensors, work in place and no autograd. All work ends with a wait.
from functools import partial

import torch

from torch_growth import grow
from works import PAGE

KINDS = {"grow": grow, "growCold": partial(grow, cold=True)}


def has_gpu():
    return torch.cuda.is_available()


class Library:
    version = str(torch.__version__)

    def __init__(self, gpu):
        self.device = torch.device("cuda", gpu)
        torch.cuda.set_device(self.device)
        self.wait = torch.cuda.current_stream().synchronize
        self.mode = torch.inference_mode()
        self.mode.__enter__()

    def empty(self, length):
        return torch.empty(length, dtype=torch.int32, device=self.device)

    def pinned(self, length):
        host = torch.empty(length, dtype=torch.int32, pin_memory=True)
        return host, host.numpy()

    def adopt(self, elements):
        return torch.from_numpy(elements), elements

    def fill(self, tensor, value):
        tensor.fill_(value)
        self.wait()

    def add_marked(self, tensor, value, total):
        return total.item() + (tensor[::PAGE] == value).sum().item()

    def downloads(self, source, target):
        wait = self.wait

        def queue_and_wait():
            target.copy_(source, True)  # non_blocking
            wait()

        return [queue_and_wait, lambda: target.copy_(source)]

    uploads = downloads

    def uploads_and_launches(self, host, target, total):
        wait, first = self.wait, target[:1]

        def copy():
            target.copy_(host, True)  # non_blocking
            total.add_(first)
            wait()

        return [copy]

    def to_host(self, source):
        return source.cpu()

    def to_numpy(self, host):
        return host.numpy()

    def used_bytes(self):
        return torch.cuda.memory_allocated()

    def create_many(self, length, calls):
        empty, dtype, device = torch.empty, torch.int32, self.device
        for _ in range(calls):
            empty(length, dtype=dtype, device=device)

    def launches(self, x, total):
        wait, add, add_ = self.wait, torch.add, total.add_

        def in_place(calls):
            for _ in range(calls):
                add_(x)
            wait()

        def with_out(calls):
            for _ in range(calls):
                add(x, total, out=total)
            wait()

        return [in_place, with_out]
