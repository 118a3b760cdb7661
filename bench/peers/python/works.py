# The rows' work, for any library. Each function gives the forms of a run, which takes a value and returns seconds.
from functools import partial
from time import perf_counter

import numpy

# As in sizes.ts and checks.ts.
PAGE = 1024
FULLY_MARKED = 262144


def mark(elements, value):
    elements[:: 1 if len(elements) <= FULLY_MARKED else PAGE] = value


def expect(found, wanted):
    if found != wanted:
        raise AssertionError(f"found {found}, not {wanted}")


def expect_marked(elements, value):
    expect(int(elements[-PAGE]), value)
    expect(int(numpy.count_nonzero(elements[::PAGE] == value)), len(elements) // PAGE)


def host_buffer(library, length, pinned):
    """Gives the library's object, and a NumPy array over the same memory."""
    return library.pinned(length) if pinned else library.adopt(numpy.ones(length, numpy.int32))


def download(library, length, pinned=True):
    source = library.empty(length)
    host, elements = host_buffer(library, length, pinned)

    def run(copy, value):
        library.fill(source, value)
        started = perf_counter()
        copy()
        time = perf_counter() - started
        expect_marked(elements, value)
        return time

    return [partial(run, copy) for copy in library.downloads(source, host)]


def upload(library, length, pinned=True, launch=False):
    target, total = library.empty(length), library.empty(1)
    host, elements = host_buffer(library, length, pinned)

    def run(copy, value):
        mark(elements, value)
        library.fill(total, 0)
        started = perf_counter()
        copy()
        time = perf_counter() - started
        expect(library.add_marked(target, value, total), length // PAGE + (value if launch else 0))
        return time

    copies = library.uploads_and_launches(host, target, total) if launch else library.uploads(host, target)
    return [partial(run, copy) for copy in copies]


def first_download(library, length):
    source = library.empty(length)

    def run(value):
        library.fill(source, value)
        started = perf_counter()
        result = library.to_host(source)
        time = perf_counter() - started
        expect_marked(library.to_numpy(result), value)
        return time

    return [run]


def create(library, length, calls):
    def run(_value):
        used = library.used_bytes()
        started = perf_counter()
        library.create_many(length, calls)
        time = perf_counter() - started
        expect(library.used_bytes() <= used, True)
        return time / calls

    return [run]


def launch(library, length, calls):
    x, total = library.empty(length), library.empty(length)
    library.fill(x, 1)

    def run(launch_many, value):
        library.fill(total, value)
        started = perf_counter()
        launch_many(calls)
        time = perf_counter() - started
        expect(total[0].item(), value + calls)
        return time / calls

    return [partial(run, launch_many) for launch_many in library.launches(x, total)]


def get(library, length, calls):
    source = library.empty(length)

    def run(value):
        library.fill(source, value)
        total = 0
        started = perf_counter()
        for i in range(calls):
            total += source[i].item()
        time = perf_counter() - started
        expect(total, value * calls)
        return time / calls

    return [run]


KINDS = {
    "download": download,
    "upload": upload,
    "uploadAndLaunch": partial(upload, launch=True),
    "firstDownload": first_download,
    "plainDownload": partial(download, pinned=False),
    "plainUpload": partial(upload, pinned=False),
    "create": create,
    "launch": launch,
    "get": get,
}
