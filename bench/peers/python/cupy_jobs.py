"""The work of benchmarks/new-process.ts in CuPy, with the same kernels. Arguments: the GPU, the job, and the job's own."""

import struct
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter

import cupy
import numpy

ROOT = Path(__file__).resolve().parents[3]


def load_kernel(source: str, name: str) -> cupy.RawKernel:
    return cupy.RawKernel((ROOT / source).read_text(), name, options=("-std=c++17",))


def launches() -> None:
    add_first = load_kernel("bench/kernels.cu", "add_first")
    x, total, one = cupy.asarray(numpy.ones(1024, "uint32")), cupy.asarray(numpy.zeros(1024, "uint32")), (1,)
    wait = cupy.cuda.get_current_stream().synchronize
    add_first(one, one, (x, total))
    wait()
    started = perf_counter()
    for _ in range(999):
        add_first(one, one, (x, total))
    wait()
    seconds = perf_counter() - started
    assert total.get()[0] == 1000
    print(seconds / 999 * 1e6)


def elementwise() -> None:
    x, y = (cupy.asarray(numpy.full(1024, value, "float32")) for value in (3, 1))
    cupy.cuda.get_current_stream().synchronize()
    started = perf_counter()
    saxpy = cupy.ElementwiseKernel("float32 a, float32 x", "float32 y", "y += a * x", "saxpy")
    result = saxpy(numpy.float32(2), x, y).get()
    seconds = perf_counter() - started
    assert (result == 7).all()
    print(seconds * 1e6)


def mnist(folder: str) -> None:
    def load(name: str, header_bytes: int) -> numpy.ndarray:
        return numpy.fromfile(Path(folder) / name, "uint8", offset=header_bytes)

    train, queries = (cupy.asarray(load(f"{part}-images-idx3-ubyte", 16)) for part in ("train", "t10k"))
    train_labels, test_labels = (load(f"{part}-labels-idx1-ubyte", 8) for part in ("train", "t10k"))
    count = len(test_labels)
    neighbours = cupy.empty(count, "uint32")
    arguments = (train, numpy.uint32(len(train_labels)), queries, numpy.uint32(count), neighbours)
    load_kernel("examples/mnist/nearest.cu", "nearest")(((count + 7) // 8,), (256,), arguments)
    print(f"{(train_labels[neighbours.get()] == test_labels).sum()} of {count} correct")


def save_png(plate: numpy.ndarray, file: Path) -> None:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = numpy.pad((255 * plate).astype("uint8"), ((0, 0), (1, 0)))  # each begins with its filter, which is none
    header = struct.pack(">IIBBBBB", len(plate), len(plate), 8, 0, 0, 0, 0)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows.tobytes())) + chunk(b"IEND", b"")
    file.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


def heat(size: int, frames: int, steps: int, out: str) -> None:
    initial = numpy.zeros((size, size), "float32")
    initial[0] = initial[3 * size // 8 : 5 * size // 8, 3 * size // 8 : 5 * size // 8] = 1
    plate, spare = cupy.asarray(initial), cupy.empty((size, size), "float32")
    diffuse = load_kernel("examples/heat/diffuse.cu", "diffuse")
    diffuse.compile()
    stream = cupy.cuda.get_current_stream()
    stream.begin_capture()
    for source, target in ((plate, spare), (spare, plate)):
        diffuse(((size + 31) // 32, (size + 7) // 8), (32, 8), (source, target, numpy.uint32(size), numpy.float32(0.2)))
    two_steps = stream.end_capture()
    with ThreadPoolExecutor(1) as saver:
        for frame in range(frames):
            for _ in range(steps // 2):
                two_steps.launch()
            saver.submit(save_png, plate.get(), Path(out) / f"frame-{frame:04}.png")
    print(f"The mean temperature is {plate.get().mean(dtype='float64'):.4f}")


def main(gpu: str, job: str, *arguments: str) -> None:
    cupy.cuda.Device(int(gpu)).use()
    with cupy.cuda.Stream(non_blocking=True):
        if job == "launches":
            launches()
        elif job == "elementwise":
            elementwise()
        elif job == "mnist":
            mnist(arguments[0])
        else:
            heat(int(arguments[0]), int(arguments[1]), int(arguments[2]), arguments[3])


if __name__ == "__main__":
    main(*sys.argv[1:])
