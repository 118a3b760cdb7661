"""The survey's works in eager PyTorch, without autograd. On a GPU it has a stream of its own, and CUDA graphs."""

import warnings
from typing import Any

import torch
from survey_library import Array, CheckedBy, Form, Forms, Library
from survey_numpy import GRAY
from torch.nn import functional

MOST_CACHED = 8 * 2**30

warnings.filterwarnings("ignore", "The given NumPy array is not writable")
torch.set_grad_enabled(False)
torch.backends.cudnn.allow_tf32 = False  # uvec's `float32` has all of its bits


class PyTorch(Library):
    xp = torch
    version = str(torch.__version__)

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.device = torch.device(device if self.on_gpu else "cpu")
        if self.on_gpu:
            if not torch.cuda.is_available():
                raise ImportError("it finds no GPU")
            torch.cuda.set_device(self.device)
            stream = torch.cuda.Stream()  # the default stream cannot be captured
            torch.cuda.set_stream(stream)
            self.wait = stream.synchronize

    def upload(self, array: Array) -> Array:
        return torch.from_numpy(array).to(self.device)

    def download(self, array: Array) -> Array:
        return array.cpu().numpy()

    def dtype(self, name: str) -> Any:
        return getattr(torch, name)

    def cast(self, array: Array, dtype: str) -> Array:
        return array.to(self.dtype(dtype), copy=True)

    def arange(self, length: int) -> Array:
        return torch.arange(length, device=self.device)

    def strided(self, array: Array, shape: list[int], strides: list[int]) -> Array:
        return array.as_strided(shape, strides)

    def recorded(self, form: Form, calls: int, work: str) -> Forms:
        [repeat] = super().recorded(form, calls, work)
        if not self.on_gpu:
            return [repeat]
        graph = torch.cuda.CUDAGraph()
        self.wait()
        graph.capture_begin()
        try:
            result = repeat()
        finally:
            graph.capture_end()

        def replay(_holds_its_operands: Form = repeat) -> Any:
            graph.replay()
            return result

        return [repeat, replay]

    def release(self) -> None:
        super().release()
        if self.on_gpu and torch.cuda.memory_reserved() > MOST_CACHED:
            torch.cuda.empty_cache()

    def loadSafetensors(self, x: Array, count: int, source: str) -> Forms:
        from safetensors.torch import load_file

        def load() -> list[Array]:
            tensors = load_file(self.path(), device=str(self.device))
            return [tensors[name] for name in sorted(tensors)]

        # For the CPU, `load_file` only maps the file and reads nothing.
        return super().loadSafetensors(x, count, source) + ([load] if self.on_gpu and source != "bytes" else [])

    def convert(self, x: Array, to: str) -> Forms:
        dtype = self.dtype(to)
        if x.is_contiguous():
            return [lambda: x.to(dtype)]
        return [lambda: x.to(dtype, memory_format=torch.contiguous_format)]

    def sum(self, x: Array, axis: int | None) -> Forms:
        if x.dtype in (torch.float16, torch.bfloat16):
            return [lambda: x.sum(axis, dtype=torch.float32)]
        return [x.sum if axis is None else lambda: x.sum(axis)]

    def min(self, x: Array, axis: int | None) -> Forms:
        return [x.min if axis is None else lambda: x.amin(axis)]

    def max(self, x: Array, axis: int | None) -> Forms:
        return [x.max if axis is None else lambda: x.amax(axis)]

    def argMin(self, x: Array, axis: int | None) -> Forms:
        return [x.argmin] if axis is None else [lambda: x.argmin(axis), lambda: x.min(axis)[1]]

    def argMax(self, x: Array, axis: int | None) -> Forms:
        return [x.argmax] if axis is None else [lambda: x.argmax(axis), lambda: x.max(axis)[1]]

    def mean(self, x: Array, axis: int | None) -> Forms:
        dtype = None if x.dtype == torch.float64 else torch.float32
        return [lambda: x.mean(axis, dtype=dtype)]

    def variance(self, x: Array, axis: int | None) -> Forms:
        return [lambda: (x if x.is_floating_point() else x.float()).var(axis, correction=0)]

    def softmax(self, x: Array, axis: int) -> Forms:
        return [lambda: x.softmax(axis)]

    def normalize(self, x: Array, axis: int) -> Forms:
        return [lambda: x / torch.linalg.vector_norm(x, dim=axis, keepdim=True)]

    def topK(self, x: Array, k: int, axis: int | None, smallest: bool) -> Forms:
        keys, along = keys_of(x, axis), axis or 0
        return [lambda: keys().topk(k, along, not smallest)[0]]

    def nearest(self, x: Array, y: Array, k: int) -> Forms:
        return [lambda: (x @ y.T).topk(k)[0]]

    def scan(self, x: Array, axis: int | None, to: str | None) -> Forms:
        keys, along = keys_of(x, axis), axis or 0
        dtype = self.dtype(to) if to else x.dtype if x.itemsize >= 4 else None
        return [lambda: keys().cumsum(along, dtype=dtype)]

    def sort(self, x: Array, axis: int | None, descending: bool) -> Forms:
        keys, along = keys_of(x, axis), axis or 0
        return [lambda: keys().sort(along, descending)[0]]

    def argSort(self, x: Array, axis: int | None, descending: bool) -> Forms:
        keys, along = keys_of(x, axis), axis or 0
        return CheckedBy(
            lambda: keys().argsort(dim=along, descending=descending, stable=True),
            lambda: keys().argsort(along, descending),
        )

    def gather(self, x: Array, indices: Array) -> Forms:
        x = signed(x)
        return [lambda: x.index_select(0, indices), lambda: x[indices]]

    def scatter(self, x: Array, indices: Array, out: Array, reduce: str | None) -> Forms:
        x, out = signed(x), signed(out)
        if reduce:
            return CheckedBy(lambda: out.zero_().index_add_(0, indices, x), lambda: out.index_add_(0, indices, x))
        return [lambda: out.index_copy_(0, indices, x), lambda: out.index_put_((indices,), x)]

    def select(self, x: Array, mask: Array) -> Forms:
        x, flags = signed(x), mask.view(torch.bool)
        return [lambda: x[flags], lambda: x.index_select(0, flags.nonzero()[:, 0])]

    def nonzero(self, mask: Array) -> Forms:
        return [mask.view(torch.bool).nonzero]

    def fill(self, out: Array, value: int) -> Forms:
        return [lambda: out.fill_(value)]

    def copy(self, x: Array, out: Array) -> Forms:
        return [lambda: out.copy_(x)]

    copyTensor = copy

    def contiguous(self, x: Array) -> Forms:
        return [lambda: x.clone(memory_format=torch.contiguous_format)]

    def equals(self, x: Array, lastDiffers: bool) -> Forms:
        y = x.clone()
        if lastDiffers:
            y[-1] = 0
        return [lambda: torch.equal(x, y)]

    def axpy(self, x: Array, y: Array, out: Array) -> Forms:
        return [lambda: torch.add(y, x, alpha=1.5, out=out)]

    axpy16 = axpy

    def gelu(self, x: Array) -> Forms:
        return [lambda: functional.gelu(x, approximate="tanh")]

    def bias(self, x: Array, y: Array, out: Array, width: int) -> Forms:
        rows, results = x.view(-1, width), out.view(-1, width)
        return [lambda: torch.add(rows, y, out=results)]

    def gray(self, x: Array) -> Forms:
        pixels, weights = x.view(-1, 3), torch.tensor(GRAY, device=self.device)
        red, green, blue = pixels.unbind(1)
        return [
            lambda: pixels.float() @ weights,
            lambda: (red * GRAY[0]).add_(green, alpha=GRAY[1]).add_(blue, alpha=GRAY[2]),
        ]

    def convolve(self, x: Array, y: Array, width: int) -> Forms:
        image, weights = x.view(1, 1, -1, width), y.view(1, 1, 3, 3)
        return [lambda: functional.conv2d(image, weights)]

    def rowDots(self, x: Array, y: Array, width: int) -> Forms:
        rows = x.view(-1, width)
        return [lambda: rows.mv(y)]

    def rowSoftmax(self, x: Array, width: int) -> Forms:
        return self.softmax(x.view(-1, width), 1)

    def product(self, x: Array, y: Array, width: int) -> Forms:
        a, b = x.view(width, width), y.view(width, width)
        return [lambda: a.mm(b)]

    def histogram(self, x: Array, bins: int) -> Forms:
        forms: Forms = [lambda: x.bincount(minlength=bins)]
        return [*forms, lambda: x.histc(bins, 0, bins)] if self.on_gpu else forms


def keys_of(x: Array, axis: int | None) -> Form:
    """Without an axis, a tensor is taken as flat. That needs a copy of one with strides, which is part of the work."""
    if axis is not None or x.is_contiguous():
        keys = x.view(-1) if axis is None else x
        return lambda: keys
    return lambda: x.reshape(-1)


def signed(x: Array) -> Array:
    """PyTorch cannot index the wider unsigned types. The survey's values of 32 and 64 bits fit the signed ones."""
    return x.view({torch.uint32: torch.int32, torch.uint64: torch.int64}.get(x.dtype, x.dtype))
