"""What the survey's peers share: making a case's inputs, the digest of its result, and the works on host data.

A work is a method that has the name which it has in survey/features.ts, and takes inputs and arguments by name. It gives
the library's ways to do it, of which the fastest is measured. NotImplementedError makes the library sit a case out.
"""

import io
import os
import tempfile
from collections.abc import Callable
from typing import Any

import numpy

Array = Any
Form = Callable[[], Any]
Forms = list[Form]

# As in survey/case.ts and survey/data.ts.
SUMS = 251
INPUT_DISTANCE = 104_729


class CheckedBy(Forms):
    """Forms whose results cannot be compared, with a function that gives one that can."""

    def __init__(self, checked: Form, *forms: Form) -> None:
        super().__init__(forms)
        self.checked = checked


def uniform(length: int) -> Array:
    hashes = numpy.arange(1, length + 1, dtype=numpy.uint32)
    hashes *= numpy.uint32(0x9E3779B1)
    hashes ^= hashes >> 15
    hashes *= numpy.uint32(0x85EBCA6B)
    hashes ^= hashes >> 13
    return (hashes >> 8).astype(numpy.float32) * numpy.float32(2**-24)


class Arrays:
    """It works on NumPy's arrays. A library with others overrides the first group of methods."""

    xp: Any = numpy
    version = str(numpy.__version__)

    def __init__(self, device: str) -> None:
        self.on_gpu = device.startswith("cuda")
        self.random: Array = ()
        self.wait: Callable[[], None] = lambda: None

    def upload(self, array: Array) -> Array:
        return array

    def download(self, array: Array) -> Array:
        return array

    def dtype(self, name: str) -> Any:
        if name == "bfloat16":
            raise NotImplementedError
        return numpy.dtype(name)

    def cast(self, array: Array, dtype: str) -> Array:
        return array.astype(self.dtype(dtype))

    def arange(self, length: int) -> Array:
        return self.xp.arange(length, dtype=self.dtype("int64"))

    def strided(self, array: Array, shape: list[int], strides: list[int]) -> Array:
        return self.xp.lib.stride_tricks.as_strided(array, tuple(shape), tuple(s * array.itemsize for s in strides))

    def recorded(self, form: Form, calls: int, work: str) -> Forms:
        """The ways to make so many calls in a row. On a GPU, a CUDA graph is one of them."""

        def repeat() -> Any:
            for _ in range(calls - 1):
                form()
            return form()

        return [repeat]

    def release(self) -> None:
        self.wait()

    def storage(self, spec: dict[str, Any], position: int) -> Array:
        """The elements that survey/case.ts describes."""
        length, start, scale, dtype = spec["length"], position * INPUT_DISTANCE, spec["scale"], spec["dtype"]
        self.dtype(dtype)
        if spec["values"] == "distinct":
            return self.cast(self.arange(length) * 15485863 % scale, dtype)
        if spec["values"] == "random" and len(self.random) < start + length:
            self.random = self.upload(uniform(2 ** (start + length).bit_length()))
        values = self.random[start : start + length] if spec["values"] == "random" else self.arange(length)
        if (scale, spec["shift"]) != (1, 0):
            values = self.cast(values, "float64") * scale + spec["shift"]
        return self.cast(self.cast(values, "float32" if "float" in dtype else "int32"), dtype)

    def input(self, spec: dict[str, Any], position: int, on_host: bool) -> Array:
        """With `on_host` no kernel runs, so that the first use of one is still to come."""
        storage = self.upload(Arrays("cpu").storage(spec, position)) if on_host else self.storage(spec, position)
        storage = storage[spec["offset"] :]
        if "strides" in spec:
            return self.strided(storage, spec["shape"], spec["strides"])
        return storage.reshape(spec["shape"])

    def digest(self, result: Any, on_host: bool) -> dict[str, Any]:
        if on_host and self.on_gpu:  # which has no kernel to compile
            return Arrays("cpu").digest(self.download(result), True)
        if isinstance(result, (bool, numpy.generic)):
            result = self.upload(numpy.array([result]))
        parts = [part.reshape(-1) for part in (result if isinstance(result, list) else [result])]
        sums = self.cast(self.xp.concatenate(parts) if len(parts) > 1 else parts[0], "float64")
        length, width = len(sums), 256 * SUMS
        # Few long columns would leave most of a GPU idle, so it adds up many, and the host does the rest.
        whole = length - length % width
        rest = [self.download(sums[:whole].reshape(-1, width).sum(0))] if whole else []
        rest += [self.download(sums[whole:]), numpy.zeros(-length % SUMS)]
        return {"length": length, "sums": numpy.concatenate(rest).reshape(-1, SUMS).sum(0).tolist()}


class Library(Arrays):
    """Files are read and written on the host, and are synced as uvec's are."""

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.folder: tempfile.TemporaryDirectory[str] | None = None

    def release(self) -> None:
        super().release()
        if self.folder:
            self.folder.cleanup()
        self.folder = None

    def path(self) -> str:
        self.folder = self.folder or tempfile.TemporaryDirectory(prefix="uvec-survey-")
        return os.path.join(self.folder.name, "file")

    def members(self, x: Array, count: int) -> dict[str, Array]:
        return {f"m{at:04}": part for at, part in enumerate(x.reshape(count, -1))}

    def read(self, source: str | bytes, kind: str) -> list[Array]:
        if kind == "safetensors":
            from safetensors.numpy import load, load_file

            arrays = load_file(source) if isinstance(source, str) else load(source)
        else:
            arrays = numpy.load(source if isinstance(source, str) else io.BytesIO(source))
        return [self.upload(arrays)] if kind == "npy" else [self.upload(arrays[name]) for name in sorted(arrays)]

    def saving(self, kind: str, x: Array, count: int, compress: bool) -> Forms:
        path, members = self.path(), self.members(x, count)

        def save() -> None:
            arrays = {name: self.download(member) for name, member in members.items()}
            if kind == "safetensors":
                from safetensors.numpy import save_file

                save_file(arrays, path)
            with open(path, "ab" if kind == "safetensors" else "wb") as file:
                if kind == "npy":
                    numpy.save(file, arrays["m0000"])
                elif kind == "npz":
                    (numpy.savez_compressed if compress else numpy.savez)(file, **arrays)
                file.flush()
                os.fsync(file.fileno())

        return CheckedBy(lambda: self.read(path, kind), save)

    def loading(self, kind: str, x: Array, count: int, compress: bool, source: str) -> Forms:
        self.saving(kind, x, count, compress)[0]()
        with open(self.path(), "rb") as file:
            whole = file.read() if source == "bytes" else self.path()  # for a stream, it reads the file
        return [lambda: self.read(whole, kind)]

    def map(self, x: Array, y: Array, expression: str) -> Forms:
        xp = self.xp
        forms: dict[str, Form] = {
            "blend": lambda: x + 0.25 * (y - x),
            "distance": lambda: xp.sqrt((x - 0.25) ** 2 + (y - 0.75) ** 2),
            "gate": lambda: x / (1 + xp.exp(-x)) * y,
        }
        return [forms[expression]]

    def lazy(self, x: Array, y: Array, axis: int | None) -> Forms:
        dtype = self.dtype("float32") if x.itemsize == 2 else None
        return [lambda: ((x - y) ** 2).sum(axis, dtype=dtype)]

    def unique(self, x: Array) -> Forms:
        def run() -> Any:
            return self.xp.unique(x, return_counts=True)

        return CheckedBy(lambda: [self.cast(part, "float64") for part in run()], run)

    def searchSorted(self, x: Array, y: Array) -> Forms:
        return [lambda: self.xp.searchsorted(x, y)]

    def matmul(self, x: Array, y: Array) -> Forms:
        return [lambda: x @ y]

    def loadNpy(self, x: Array, source: str) -> Forms:
        return self.loading("npy", x, 1, False, source)

    def loadNpz(self, x: Array, count: int, compress: bool, source: str) -> Forms:
        return self.loading("npz", x, count, compress, source)

    def loadSafetensors(self, x: Array, count: int, source: str) -> Forms:
        return self.loading("safetensors", x, count, False, source)

    def saveNpy(self, x: Array) -> Forms:
        return self.saving("npy", x, 1, False)

    def saveNpz(self, x: Array, count: int, compress: bool) -> Forms:
        return self.saving("npz", x, count, compress)

    def saveSafetensors(self, x: Array, count: int) -> Forms:
        return self.saving("safetensors", x, count, False)

    def fromArrow(self, x: Array, kind: str, width: int, count: int) -> Forms:
        import pyarrow

        def chunk(elements: Array) -> Any:
            items = pyarrow.array(elements.astype(bool) if kind == "bool" else elements)
            if kind == "list":
                return pyarrow.ListArray.from_arrays(numpy.arange(0, len(items) + 1, width, dtype="int32"), items)
            return pyarrow.FixedSizeListArray.from_arrays(items, width) if kind == "fixed" else items

        def convert() -> Array:
            items = column.chunk(0) if count == 1 else column.combine_chunks()
            array = (items.flatten() if width > 1 else items).to_numpy(zero_copy_only=False)
            # On the host, one chunk of numbers is still Arrow's memory, and the work is to get a copy.
            return self.upload(array.copy() if count == 1 and kind != "bool" and not self.on_gpu else array)

        column = pyarrow.chunked_array([chunk(part) for part in self.download(x).reshape(count, -1)])
        return [convert]

    def fromTypedArray(self, x: Array) -> Forms:
        array = self.download(x)
        return [lambda: self.upload(array) if self.on_gpu else self.cast(self.upload(array), array.dtype.name)]

    def fromNumbers(self, x: Array, to: str) -> Forms:
        numbers = self.download(x).tolist()
        return [lambda: self.upload(numpy.array(numbers, to)), lambda: self.upload(numpy.fromiter(numbers, to, len(x)))]

    def fromRecords(self, x: Array, width: int) -> Forms:
        records = [tuple(row) for row in self.download(x).reshape(-1, width).tolist()]
        dtype = numpy.dtype([(f"m{at}", "float32") for at in range(width)])
        return [lambda: self.upload(numpy.array(records, dtype).view("float32"))]
