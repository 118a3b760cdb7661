"""The survey's works in CuPy: NumPy's on a stream of its own, with fused kernels and CUDA graphs where they are faster."""

from typing import Any

import cupy
from survey_library import Array, Form, Forms
from survey_numpy import NumPy

MOST_CACHED = 4 * 2**30
# Thrust waits for the stream, so a graph cannot hold these.
SORTING = ("sort", "argSort", "topK")


def elementwise(name: str, inputs: str, body: str, *args: Any, output: str = "float32 out") -> Forms:
    kernel = cupy.ElementwiseKernel(inputs, output, body, f"survey_{name}")
    return [lambda: kernel(*args)]


class CuPy(NumPy):
    xp = cupy
    version = str(cupy.__version__)

    def __init__(self, device: str) -> None:
        super().__init__(device)
        if not cupy.cuda.is_available():
            raise ImportError("it finds no GPU")
        cupy.cuda.Device(int(device.split(":")[1])).use()
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.stream.use()
        self.wait = self.stream.synchronize
        self.captured: Forms = []

    def upload(self, array: Array) -> Array:
        return cupy.asarray(array)

    def download(self, array: Array) -> Array:
        return array.get()

    def release(self) -> None:
        super().release()
        self.captured.clear()
        pool = cupy.get_default_memory_pool()
        if pool.total_bytes() > MOST_CACHED:
            pool.free_all_blocks()

    def graph(self, form: Form) -> Form:
        self.stream.begin_capture()
        try:
            result = form()
        finally:
            self.stream.use()
            graph = self.stream.end_capture()

        def replay() -> Any:
            graph.launch(self.stream)
            return result

        # The graph has only the addresses of the arrays that `form` holds, so they must outlive it.
        self.captured.append(form)
        return replay

    def recorded(self, form: Form, calls: int, work: str) -> Forms:
        forms = super().recorded(form, calls, work)
        if work not in SORTING:
            try:
                forms.append(self.graph(forms[0]))
            except RuntimeError as error:  # as for cuBLAS
                print(f"CuPy runs {work} without a graph: {error}")
        return forms

    def copyRanges(
        self, x: Array, out: Array, sourceBegins: Array, targetBegins: Array, lengths: Array, longest: int
    ) -> Forms:
        kernel = cupy.ElementwiseKernel(
            "raw T x, raw uint32 sources, raw uint32 targets, raw uint32 lengths, uint32 longest",
            "raw T out",
            """ptrdiff_t range = (unsigned)i / longest, at = (unsigned)i % longest;
            if (at < lengths[range]) out[targets[range] + at] = x[sources[range] + at]""",
            "survey_ranges",
        )
        return [lambda: kernel(x, sourceBegins, targetBegins, lengths, longest, out, size=len(lengths) * longest)]

    def axpy(self, x: Array, y: Array, out: Array) -> Forms:
        return elementwise("axpy", "T x, T y", "out = 1.5f * (float)x + (float)y", x, y, out, output="T out")

    def gelu(self, x: Array, out: Array) -> Forms:
        body = "out = 0.5f * x * (1 + tanhf(0.7978845608f * (x + 0.044715f * x * x * x)))"
        return elementwise("gelu", "float32 x", body, x, out)

    def gray(self, x: Array, out: Array) -> Forms:
        body = "out = 0.299f * x[3 * i] + 0.587f * x[3 * i + 1] + 0.114f * x[3 * i + 2]"
        return elementwise("gray", "raw uint8 x", body, x, out)

    def convolve(self, x: Array, y: Array, out: Array, width: int) -> Forms:
        body = """int corner = (int)i + 2 * ((int)i / (width - 2));
        float total = 0;
        for (int row = 0; row < 3; row++) for (int k = 0; k < 3; k++) total += x[corner + row * width + k] * y[3 * row + k];
        out = total"""
        return elementwise("convolve", "raw float32 x, raw float32 y, int32 width", body, x, y, width, out)

    def histogram(self, x: Array, bins: int) -> Forms:
        kernel = cupy.ElementwiseKernel("int32 x", "raw int32 counts", "atomicAdd(&counts[x], 1)", "survey_histogram")
        return [*super().histogram(x, bins), lambda: kernel(x, cupy.zeros(bins, "int32"))]

    def branches(self, x: Array, out: Array, branches: int, depth: int, steps: int) -> Forms:
        body = """unsigned value = x;
        for (int step = 0; step < steps; step++) value = (value ^ (value >> 15)) * 0x2c1b3c6du;
        out = value"""
        stir = cupy.ElementwiseKernel("uint32 x, int32 steps", "uint32 out", body, "survey_stir")
        stages = [stage.reshape(branches, -1) for stage in (x, *(x.copy() for _ in range(depth - 1)), out)]
        streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(branches)]
        events = [cupy.cuda.Event(disable_timing=True) for _ in range(branches + 1)]

        def chain(branch: int) -> None:
            for at in range(depth):
                stir(stages[at][branch], steps, stages[at + 1][branch])

        def in_order() -> None:
            for branch in range(branches):
                chain(branch)

        def forked() -> None:
            events[-1].record(self.stream)
            for branch, stream in enumerate(streams):
                stream.wait_event(events[-1])
                stream.use()
                chain(branch)
                events[branch].record(stream)
            for event in events[:-1]:
                self.stream.wait_event(event)

        in_order()  # the kernel is loaded before any capture
        self.wait()
        return [self.graph(forked), self.graph(in_order)]
