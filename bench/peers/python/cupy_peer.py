# CuPy as an expert uses it: its pool, pinned arrays, a stream of its own and raw kernels. All work ends with a wait.
from pathlib import Path

import cupy
import cupyx
import numpy

from works import PAGE

BLOCK = 256
ONE = (1,)


def has_gpu():
    return cupy.cuda.is_available()


def grid(threads):
    return ((threads + BLOCK - 1) // BLOCK,)


class Library:
    version = cupy.__version__

    def __init__(self, gpu):
        cupy.cuda.Device(gpu).use()
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.stream.use()
        self.module = cupy.RawModule(code=(Path(__file__).resolve().parents[2] / "kernels.cu").read_text())
        self.fill_kernel = self.module.get_function("fill")
        self.count_marked = self.module.get_function("count_marked")
        self.add_first = self.module.get_function("add_first")

    def empty(self, length):
        return cupy.empty(length, numpy.int32)

    def pinned(self, length):
        return self.adopt(cupyx.empty_pinned((length,), numpy.int32))

    def adopt(self, elements):
        return elements, elements

    def fill(self, array, value):
        self.fill_kernel(grid(array.size), (BLOCK,), (array, numpy.uint32(array.size), numpy.uint32(value)))
        self.stream.synchronize()

    def add_marked(self, array, value, total):
        pages = array.size // PAGE
        self.count_marked(grid(pages), (BLOCK,), (array, numpy.uint32(pages), numpy.uint32(value), total))
        return total[0].item()

    def downloads(self, source, host):
        stream = self.stream
        return [lambda: source.get(stream, out=host)]

    def uploads(self, host, target):
        stream, wait = self.stream, self.stream.synchronize

        def copy():
            target.set(host, stream)
            wait()

        return [copy]

    def uploads_and_launches(self, host, target, total):
        stream, wait, add_first, args = self.stream, self.stream.synchronize, self.add_first, (target, total)

        def copy():
            target.set(host, stream)
            add_first(ONE, ONE, args)
            wait()

        return [copy]

    def to_host(self, source):
        return source.get()

    def to_numpy(self, host):
        return host

    def used_bytes(self):
        return cupy.get_default_memory_pool().used_bytes()

    def create_many(self, length, calls):
        empty, shape, dtype = cupy.empty, (length,), numpy.dtype(numpy.int32)
        for _ in range(calls):
            empty(shape, dtype)

    def launches(self, x, total):
        wait, add_first, args = self.stream.synchronize, self.add_first, (x, total)

        def launch_many(calls):
            for _ in range(calls):
                add_first(ONE, ONE, args)
            wait()

        return [launch_many]
