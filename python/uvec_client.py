"""Borrows vectors that a Node process has published with uvec/ipc. It needs only the standard library.

    with uvec_client.connect(path) as peer, peer.borrow("matrix", "read", device="cuda:0") as loan:
        matrix = torch.as_tensor(loan, device="cuda")  # on "cpu": numpy.asarray(loan)

An array over a loan keeps it from being collected, and is good until it is released. docs/reference/ipc.md has the rest.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import functools
import itertools
import json
import mmap
import numbers
import os
import queue
import re
import select
import socket
import struct
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from typing import Self

__all__ = ["Loan", "Peer", "UVecError", "connect"]

_VERSION = 1
_MOST_REPLY_BYTES = 9 * 2**20
_MOST_PATH_BYTES = 107
_LONGEST_NAME = 256
_MODES = ("read", "write", "overwrite")
_GRACE_SECONDS = 5  # the publisher keeps a timeout, and is taken to be stuck if it has not answered this much later
_POLL_SECONDS = 0.0005  # a reply that needs no waiting comes by then

_Message = dict[str, Any]


class UVecError(Exception):
    """`code` is as in Node, such as "ERR_UVEC_TIMEOUT", and the message begins with it."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.code = message.partition(":")[0]


def _error(kind: str, detail: str) -> UVecError:
    return UVecError(f"ERR_UVEC_{kind}: {detail}")


def _when_collected(owner: object, free: Callable[..., None], *arguments: object) -> Callable[[], None]:
    """Not at the exit, when other threads and queued work may still be using the memory. The result frees it early."""
    finalizer: Any = weakref.finalize(owner, free, *arguments)
    finalizer.atexit = False
    return cast("Callable[[], None]", finalizer)


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise _error("DEVICE", f"NVIDIA's driver could not be loaded: {error}. Borrow on 'cpu'.") from None


def _call(name: str, *arguments: object, kind: str = "DRIVER") -> None:
    result = getattr(_driver(), name)(*arguments)
    if result != 0:
        raise _error(kind, f"{name} failed with CUDA error {result}.")


class _Gpu:
    """A GPU and its primary context, which PyTorch and CuPy use too."""

    def __init__(self, ordinal: int) -> None:
        self.handle, self._context, uuid = ctypes.c_int(), ctypes.c_void_p(), ctypes.create_string_buffer(16)
        _call("cuInit", 0, kind="DEVICE")
        _call("cuDeviceGet", ctypes.byref(self.handle), ordinal, kind="DEVICE")
        _call("cuDeviceGetUuid_v2", uuid, self.handle)
        _call("cuDevicePrimaryCtxRetain", ctypes.byref(self._context), self.handle)
        self.name, self.ordinal = f"gpu:{uuid.raw.hex()}", ordinal
        _gpus_by_name[self.name] = self

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        _call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            _driver().cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))

    def synchronize(self) -> None:
        with self.current():
            _call("cuCtxSynchronize", kind="DEVICE_LOST")


_gpu = functools.cache(_Gpu)
_gpus_by_name: dict[str, _Gpu] = {}


class _GpuMapping:
    """It is unmapped when nothing refers to it any more."""

    def __init__(self, gpu: _Gpu, descriptor: int, size: int, writable: bool) -> None:
        handle, address, length, zero = ctypes.c_uint64(), ctypes.c_uint64(), ctypes.c_size_t(size), ctypes.c_uint64()
        posix_descriptor, on_device, read, read_and_write = 1, 1, 1, 3
        access = (ctypes.c_int * 3)(on_device, gpu.handle.value, read_and_write if writable else read)
        with gpu.current():
            _call("cuMemImportFromShareableHandle", ctypes.byref(handle), ctypes.c_void_p(descriptor), posix_descriptor)
            _when_collected(self, self._free, os.getpid(), gpu, handle, address, length)
            _call("cuMemAddressReserve", ctypes.byref(address), length, zero, zero, zero)
            _call("cuMemMap", address, length, zero, handle, zero)
            _call("cuMemSetAccess", address, length, access, ctypes.c_size_t(1))
        self.address = address.value

    @staticmethod
    def _free(owner: int, gpu: _Gpu, handle: object, address: object, length: object) -> None:
        if os.getpid() != owner:
            return  # a forked child must not call the driver
        with contextlib.suppress(UVecError), gpu.current():
            _driver().cuMemUnmap(address, length)
            _driver().cuMemAddressFree(address, length)
            _driver().cuMemRelease(handle)


@functools.cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    libc.malloc.restype = ctypes.c_size_t
    return libc


class _HostMapping:
    """It is unmapped when nothing refers to it any more. An `mmap.mmap` would keep a descriptor open until then."""

    def __init__(self, descriptor: int, size: int, writable: bool) -> None:
        length, protection = ctypes.c_size_t(size), mmap.PROT_READ | (mmap.PROT_WRITE if writable else 0)
        self.address: int = _libc().mmap(None, length, protection, mmap.MAP_SHARED, descriptor, ctypes.c_long(0))
        if self.address == -1:
            raise _error("LIMIT", f"the system refused to map the loan: {os.strerror(ctypes.get_errno())}.")
        _when_collected(self, _libc().munmap, ctypes.c_void_p(self.address), length)
        self._array_type, self._writable = ctypes.c_ubyte * size, writable

    def view(self, owner: object) -> memoryview:
        """All of its bytes. Whatever is made from the view keeps this mapping and `owner` alive."""
        exporter: Any = self._array_type.from_address(self.address)
        exporter.kept = self, owner
        view = memoryview(exporter).cast("B")
        return view if self._writable else view.toreadonly()


class _Memory:
    """What the publisher has sent. It is mapped for reading and for writing at once, so that it needs no descriptor."""

    def __init__(self, descriptor: int | None, size: int) -> None:
        self._descriptor, self._size = descriptor, size
        self._mappings: list[_HostMapping | _GpuMapping] = []
        self._mapping = threading.Lock()
        if descriptor is not None:
            self._close_descriptor = _when_collected(self, os.close, descriptor)

    def mapped(self, gpu: _Gpu | None, writable: bool) -> _HostMapping | _GpuMapping:
        with self._mapping:
            if not self._mappings:
                if self._descriptor is None:
                    raise _error("LIMIT", "the system refused a file descriptor. Raise `ulimit -n`, and connect again.")
                mapping = functools.partial(_GpuMapping, gpu) if gpu else _HostMapping
                self._mappings = [mapping(self._descriptor, self._size, each) for each in (False, True)]
                self._close_descriptor()
        return self._mappings[writable]


class _Link:
    """The socket. A thread reads it, so that memory which has gone is freed even while the program is idle.

    A caller first looks for its reply itself for a moment, which is quicker than to be woken by that thread.
    """

    def __init__(self, path: str) -> None:
        self.memories: dict[int, _Memory] = {}
        self.refusal: str | None = None
        self._path = path
        self._ids = itertools.count(1)
        self._waiting: dict[int, queue.SimpleQueue[_Message | None]] = {}
        self._sending = threading.Lock()
        self._receiving = threading.Lock()
        self._received = bytearray()
        self._descriptors: list[int] = []
        with contextlib.ExitStack() as on_failure:
            try:
                self._socket = on_failure.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_STREAM))
                self._arrivals, self._readable = on_failure.enter_context(select.epoll()), select.poll()
            except OSError as error:
                raise _error("LIMIT", f"the system refused a socket: {error.strerror}. Raise `ulimit -n`.") from None
            try:
                self._socket.connect(path)
            except OSError as error:
                raise _error("DISCONNECTED", f"no publisher answers at {path}: {error.strerror}.") from None
            _, user, _ = struct.unpack("iII", self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            if user != os.geteuid():
                raise _error("DISCONNECTED", f"the publisher at {path} runs as another user.")
            self._arrivals.register(self._socket, select.EPOLLIN)
            self._readable.register(self._socket, select.POLLIN)
            _links.add(self)
            self._reader = threading.Thread(target=self._read, name="uvec_client", daemon=True)
            self._reader.start()
            on_failure.pop_all()

    def new_id(self) -> int:
        return next(self._ids)

    def check_open(self) -> None:
        if self.refusal:
            raise _error("DISCONNECTED", self.refusal)

    def tell(self, request: _Message) -> None:
        """If the socket has broken, the reading thread will see that."""
        if self.refusal:
            return
        text = json.dumps({key: value for key, value in request.items() if value is not None}).encode()
        with self._sending, contextlib.suppress(OSError):
            self._socket.sendall(struct.pack("<I", len(text)) + text, socket.MSG_NOSIGNAL)

    def ask(self, request: _Message, timeout_ms: float | None = None) -> Any:
        replies = self._waiting[request["id"]] = queue.SimpleQueue()
        try:
            self.check_open()
            if len(self._waiting) > 1:
                self.tell(request)
            else:
                self._tell_and_poll(request, replies)
            reply = replies.get(timeout=None if timeout_ms is None else timeout_ms / 1000 + _GRACE_SECONDS)
        except queue.Empty:
            raise _error("TIMEOUT", f"the publisher at {self._path} does not answer.") from None
        finally:
            del self._waiting[request["id"]]
        if reply is None:
            raise _error("DISCONNECTED", str(self.refusal))
        if reply["type"] == "error":
            raise UVecError(reply["message"])
        return reply.get("value")

    def shut_down(self) -> None:
        self.refusal = self.refusal or "this connection has been closed."
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        with self._sending:
            self.shut_down()
        self._reader.join()

    def leave_to_parent(self) -> None:
        """In a forked child, whose copy of the socket would keep the parent's loans running after its death."""
        self.refusal = "this connection belongs to the parent process. Connect again."
        self._sending, self._receiving = threading.Lock(), threading.Lock()
        self._socket.close()
        self._arrivals.close()
        self.memories.clear()

    def _tell_and_poll(self, request: _Message, replies: queue.SimpleQueue[_Message | None]) -> None:
        """The reading thread is not woken meanwhile, since it would take the interpreter's lock from this one."""
        with self._receiving:
            self.check_open()
            try:
                self._arrivals.modify(self._socket, 0)
                self.tell(request)
                until = time.monotonic() + _POLL_SECONDS
                while replies.empty() and not self.refusal and time.monotonic() < until:
                    if self._readable.poll(0):
                        self._receive()
            finally:
                self._arrivals.modify(self._socket, select.EPOLLIN)

    def _receive(self) -> None:
        """Handles what has arrived, under `_receiving`. Whatever interrupts it may have lost bytes, and ends the link."""
        try:
            flags = socket.MSG_CMSG_CLOEXEC | socket.MSG_DONTWAIT
            part, extras, _, _ = self._socket.recvmsg(2**16, socket.CMSG_LEN(4), flags)
            for _, kind, payload in extras:
                if kind == socket.SCM_RIGHTS:
                    self._descriptors.extend(array.array("i", payload))
            self._received += part
            while len(self._received) >= (end := 4 + int.from_bytes(self._received[:4], "little")):
                self._handle(json.loads(self._received[4:end]))
                del self._received[:end]
            if not part or (len(self._received) >= 4 and end > _MOST_REPLY_BYTES):
                raise EOFError
        except BlockingIOError:
            pass
        except BaseException as error:
            self.refusal = self.refusal or f"the publisher at {self._path} has ended, or has closed the connection."
            self.shut_down()
            if not isinstance(error, Exception):
                raise

    def _read(self) -> None:
        try:
            while not self.refusal:
                self._arrivals.poll()
                with self._receiving:
                    self._receive()
        finally:
            with self._receiving, self._sending:
                self.memories.clear()
                self._socket.close()
                self._arrivals.close()
            while self._descriptors:
                os.close(self._descriptors.pop())
            for replies in list(self._waiting.values()):
                replies.put(None)

    def _handle(self, message: _Message) -> None:
        if message["type"] == "memory":
            descriptor = self._descriptors.pop(0) if self._descriptors else None
            memory = self.memories[message["memory"]] = _Memory(descriptor, message["bytes"])
            # Mapping is not left to the loan, which its caller may have given up. If it fails, the loan tries again.
            if "device" in message:
                with contextlib.suppress(UVecError):
                    memory.mapped(_gpus_by_name.get(message["device"]), False)
        elif message["type"] == "gone":
            self.memories.pop(message["memory"], None)
        elif replies := self._waiting.get(message.get("id", 0)):
            replies.put(message)


_links: weakref.WeakSet[_Link] = weakref.WeakSet()


def _after_fork() -> None:
    for link in _links:
        link.leave_to_parent()


os.register_at_fork(after_in_child=_after_fork)


def _describe(grant: _Message) -> tuple[_Message, int]:
    """Gives what both array interfaces have in common, and the offset of the first element in bytes."""
    tensor = grant.get("tensor") or {"shape": [grant["length"]], "strides": [1], "offset": 0}
    dtype, size = grant["dtype"], grant["elementBytes"]
    shape, strides = tuple(tensor["shape"]), tuple(size * stride for stride in tensor["strides"])
    if isinstance(dtype, str):
        typestr = f"{'|' if size == 1 else '<'}{'u' if dtype == 'bfloat16' else dtype[0]}{size}"
    else:
        typestr, shape, strides = "|u1", (*shape, size), (*strides, 1)
    # CuPy works the size out from the strides, if there are any, and refuses a null pointer unless that is 0.
    given_strides = None if 0 in shape else strides
    return {"version": 3, "typestr": typestr, "shape": shape, "strides": given_strides}, size * tensor["offset"]


_DLPACK_CPU, _DLPACK_CUDA, _DLPACK_READ_ONLY = 1, 2, 1
_DLPACK_KINDS = {"i": 0, "u": 1, "f": 2, "b": 4}  # by the first letter of a dtype
_DLPACK_NAMES = (b"dltensor", b"dltensor_versioned")
_DL_TENSOR = "PiiiBBHPPQ"  # data, device type and id, axes, kind, bits, lanes, shape, strides, byte offset
_SWEEP_SECONDS = 0.1

_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_has_name = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))


class _Export:
    """A DLPack capsule, which keeps `kept` alive until its consumer has done with it.

    Its deleter cannot be a Python function. An array is often freed while an exception is on its way, and a callback
    of ctypes loses that exception. So the deleter is C's `time`, which overwrites the first word of the struct that it
    is given, and a thread looks for that change. The struct is C's too, since arrays may outlast this module.
    """

    def __init__(self, kept: object, fields: tuple[int, ...], sizes: list[int], flags: int | None) -> None:
        """`fields` are those of a DLTensor before its shape. Without `flags` it is in the form before DLPack 1.0."""
        deleter = ctypes.cast(_libc().time, ctypes.c_void_p).value
        layout = struct.Struct(f"{_DL_TENSOR}PP" if flags is None else f"IIPPQ{_DL_TENSOR}")
        self._address = _libc().malloc(ctypes.c_size_t(layout.size + 8 * len(sizes)))
        if not self._address:
            raise MemoryError
        shape = self._address + layout.size
        tensor = (*fields, shape, shape + 4 * len(sizes), 0)
        values = (*tensor, 0, deleter) if flags is None else (1, 0, 0, deleter, flags, *tensor)
        contents = layout.pack(*values) + array.array("q", sizes).tobytes()
        ctypes.memmove(self._address, contents, len(contents))
        self._kept, self._first_word, self._name = kept, contents[:8], _DLPACK_NAMES[flags is not None]
        self.capsule: object = _new_capsule(self._address, self._name, None)

    def free_if_done(self) -> None:
        # A consumer renames the capsule that it takes. One that nobody took has only the references of this line.
        is_dropped = sys.getrefcount(self.capsule) <= 2 and _has_name(self.capsule, self._name)
        if is_dropped or ctypes.string_at(self._address, 8) != self._first_word:
            _exports.remove(self)
            _libc().free(ctypes.c_void_p(self._address))


_exports: set[_Export] = set()
_sweepers: dict[int, queue.SimpleQueue[None]] = {}  # by process, since a forked child has no threads


def _free_done_exports() -> None:
    for export in _exports.copy():
        export.free_if_done()


def _sweep(wakes: queue.SimpleQueue[None]) -> None:
    while True:
        wakes.get()
        while _exports:
            time.sleep(_SWEEP_SECONDS)
            while not wakes.empty():
                wakes.get()
            _free_done_exports()


def _hand_over(export: _Export) -> object:
    capsule, own = export.capsule, queue.SimpleQueue[None]()
    _exports.add(export)
    wakes = _sweepers.setdefault(os.getpid(), own)
    if wakes is own:
        threading.Thread(target=_sweep, args=(wakes,), name="uvec_client exports", daemon=True).start()
    wakes.put(None)
    return capsule


class Loan:
    """A lease that the publisher holds for this process. NumPy, PyTorch and CuPy take it as an array, with no copy."""

    def __init__(self, peer: Peer, request: _Message, device: str, gpu: _Gpu | None, grant: _Message) -> None:
        self.name: str = request["name"]
        self.mode: str = request["mode"]
        self.device = device
        self.dtype: Any = grant["dtype"]
        self.released = False
        self._peer, self._id, self._gpu, self._range = peer, request["id"], gpu, slice(grant["begin"], grant["end"])
        self._interface, self._offset = _describe(grant)
        self.shape: tuple[int, ...] = self._interface["shape"]
        self._is_overwrite = grant.get("mode", self.mode) == "overwrite"  # a tensor with gaps is lent for writing
        self._is_exposed = False  # its memory has been handed out, and so may have been written
        self._mapping: _HostMapping | _GpuMapping | None = None
        if grant["memory"]:
            memory = peer._link.memories.get(grant["memory"])
            if memory is None:
                raise _error("DISCONNECTED", str(peer._link.refusal))
            self._mapping = memory.mapped(gpu, self.mode != "read")

    @property
    def buffer(self) -> memoryview:
        """Its bytes, for a loan on "cpu"."""
        self._check_running()
        if self._gpu:
            raise _error("DEVICE", f"the loan is on {self.device}. Borrow it on 'cpu'.")
        self._is_exposed = True
        mapping = self._mapping
        return mapping.view(self)[self._range] if isinstance(mapping, _HostMapping) else memoryview(bytearray())

    @property
    def __array_interface__(self) -> _Message:
        if self._gpu:
            raise AttributeError("__array_interface__")
        return {**self._interface, "data": self.buffer, "offset": self._offset}

    def __array__(self, *_: object, **__: object) -> None:
        """NumPy comes here only for a loan on a GPU, of which it would otherwise make an array of one object."""
        raise _error("DEVICE", f"the loan is on {self.device}, where NumPy cannot reach it. Borrow it on 'cpu'.")

    @property
    def __cuda_array_interface__(self) -> _Message:
        if not self._gpu:
            raise AttributeError("__cuda_array_interface__")
        # PyTorch refuses memory that is marked as read-only.
        return {**self._interface, "data": (self._expose(), False), "stream": None}

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_DLPACK_CUDA, self._gpu.ordinal) if self._gpu else (_DLPACK_CPU, 0)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """No stream has to wait, since a loan begins when its contents are complete."""
        del stream
        device = self.__dlpack_device__()
        if copy or (dl_device is not None and tuple(dl_device) != device):
            raise BufferError(f"a loan gives only its own memory on {self.device}. Copy the array that you get.")
        size = int(self._interface["typestr"][2:])
        kind = _DLPACK_KINDS[self.dtype[0] if isinstance(self.dtype, str) else "u"]
        strides = [stride // size for stride in self._interface["strides"] or [size] * len(self.shape)]
        flags = _DLPACK_READ_ONLY if self.mode == "read" else 0
        is_versioned = max_version is not None and max_version[0] >= 1
        fields = (self._expose(), *device, len(self.shape), kind, 8 * size, 1)
        kept = self, self._mapping
        return _hand_over(_Export(kept, fields, [*self.shape, *strides], flags if is_versioned else None))

    def release(self) -> None:
        """Waits for all work that this process has queued on the loan's GPU, and gives the loan back."""
        self._end("done")

    def abort(self) -> None:
        """The same, but it poisons the range if that was to be written."""
        self._end("aborted")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._end("aborted" if error_type and self.mode == "overwrite" else "done")

    def _expose(self) -> int:
        """Gives the address of its first element."""
        self._check_running()
        self._is_exposed = True
        mapping = self._mapping
        return cast("int", mapping.address + self._range.start + self._offset) if mapping else 0

    def _check_running(self) -> None:
        if self.released:
            raise _error("DISPOSED", "the loan has been released.")

    def _end(self, outcome: str) -> None:
        if self.released:
            return
        fault = None
        try:
            if self._gpu and self._peer._process == os.getpid():
                self._gpu.synchronize()
        except UVecError as error:
            fault = error
        hands_over = outcome == "done" and self.mode != "read"
        if outcome == "done" and self._is_overwrite and not self._is_exposed:
            outcome = "unused"  # the lent memory may be stale, and must not become the vector's contents
        self.released, self._mapping = True, None
        self._peer._running.discard(self)
        try:
            self._peer._link.ask({"id": self._id, "type": "release", "outcome": "aborted" if fault else outcome})
        except UVecError as error:
            if hands_over or error.code != "ERR_UVEC_DISCONNECTED":
                raise
        if fault and hands_over:
            raise fault


class Peer:
    """A connection to a publisher. Any number of threads may use it."""

    def __init__(self, link: _Link) -> None:
        self._link, self._process = link, os.getpid()
        self._running: set[Loan] = set()
        _when_collected(self, link.shut_down)

    def list(self) -> Any:
        """A dict for each name, with "name", "dtype", "length", "shape" and "writable"."""
        return self._link.ask({"id": self._link.new_id(), "type": "list"})

    def borrow(
        self,
        name: str,
        mode: str,
        *,
        device: str = "cpu",
        begin: int | None = None,
        end: int | None = None,
        timeout_ms: float | None = None,
    ) -> Loan:
        """Waits until no other lease is in the way, and the range is valid on the device."""
        if not isinstance(name, str) or len(name) > _LONGEST_NAME:
            raise _error("ARGUMENT", f"a name is a string of at most {_LONGEST_NAME} characters.")
        if mode not in _MODES:
            raise _error("ARGUMENT", f"{mode!r} is no mode. Use 'read', 'write' or 'overwrite'.")
        timeout_ms = _check_timeout(timeout_ms)
        gpu = _gpu_named(str(device))
        request = {"id": self._link.new_id(), "type": "borrow", "name": name, "mode": mode, "timeoutMs": timeout_ms}
        request |= {"device": gpu.name if gpu else "cpu", "begin": _check_bound(begin), "end": _check_bound(end)}
        try:
            loan = Loan(self, request, str(device), gpu, self._link.ask(request, timeout_ms))
            self._running.add(loan)
            return loan
        except BaseException:
            self._link.tell({"id": request["id"], "type": "release", "outcome": "unused"})
            raise

    def close(self) -> None:
        """Releases its loans, but aborts those for "overwrite", since nothing shows what they have written."""
        with contextlib.ExitStack() as stack:
            stack.callback(self._link.close)
            for loan in self._running.copy():
                stack.callback(loan.abort if loan._is_overwrite else loan.release)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with contextlib.ExitStack() as stack:
            stack.callback(self.close)
            for loan in self._running.copy():
                stack.callback(loan.__exit__, *error)


@functools.cache
def _gpu_named(device: str) -> _Gpu | None:
    if device == "cpu":
        return None
    if match := re.fullmatch(r"cuda(?::([0-9]{1,2}))?", device):
        return _gpu(int(match[1] or 0))
    raise _error("DEVICE", f"the device is {device!r}. Use 'cpu', or 'cuda:0' and so on.")


def _check_bound(value: Any) -> int | None:
    if value is None:
        return None
    if not hasattr(value, "__index__") or not 0 <= value < 2**53:
        raise _error("RANGE", f"begin and end must be whole numbers from 0, not {value!r}.")
    return int(value)


def _check_timeout(value: object) -> float | None:
    if value is None:
        return None
    if not (isinstance(value, numbers.Real) and float(value) >= 0):
        raise _error("ARGUMENT", f"timeout_ms must be a number from 0, not {value!r}.")
    return None if float(value) / 1000 > threading.TIMEOUT_MAX / 2 else float(value)


def connect(path: str | os.PathLike[str], *, timeout_ms: float | None = None) -> Peer:
    """Connects to the socket of a publisher that runs as the same user."""
    path, timeout_ms = os.fsdecode(path), _check_timeout(timeout_ms)
    if "\0" in path or not 0 < len(os.fsencode(path)) <= _MOST_PATH_BYTES:
        raise _error("ARGUMENT", f"a socket's path has 1 to {_MOST_PATH_BYTES} bytes. Use a shorter one.")
    link = _Link(path)
    try:
        link.ask({"id": link.new_id(), "type": "hello", "version": _VERSION}, timeout_ms)
    except BaseException:
        link.close()
        raise
    return Peer(link)
