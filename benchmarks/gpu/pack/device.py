"""The little of the CUDA driver that it takes to keep tensors on the GPU and to time it."""

import ctypes as c
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
NON_BLOCKING = 1
CLOCK_KILOHERTZ, MULTIPROCESSORS, MAJOR, MINOR = 13, 16, 75, 76


class Device:
    """GPU 0, with its primary context current, and a stream. Memory is never freed."""

    def __init__(self) -> None:
        self._driver = c.CDLL("libcuda.so.1")
        context, self.stream = c.c_void_p(), c.c_void_p()
        self._call("cuInit", 0)
        self._call("cuDevicePrimaryCtxRetain", c.byref(context), 0)
        self._call("cuCtxPushCurrent_v2", context)
        self._call("cuStreamCreate", c.byref(self.stream), NON_BLOCKING)

    def describe(self) -> dict[str, Any]:
        name, version = c.create_string_buffer(256), c.c_int()
        self._call("cuDeviceGetName", name, len(name), 0)
        self._call("cuDriverGetVersion", c.byref(version))
        return {
            "gpu": name.value.decode(),
            "multiprocessors": self._attribute(MULTIPROCESSORS),
            "megahertz": self._attribute(CLOCK_KILOHERTZ) / 1000,
            "architecture": f"sm_{self._attribute(MAJOR)}{self._attribute(MINOR)}",
            "driver": f"CUDA {version.value // 1000}.{version.value % 1000 // 10}",
        }

    def allocate(self, size: int) -> int:
        start = c.c_uint64()
        self._call("cuMemAlloc_v2", c.byref(start), c.c_size_t(max(size, 1)))
        return start.value

    def upload(self, array: Array, offset: int = 0) -> int:
        """Returns the address of a copy that lies `offset` elements into a new allocation."""
        skipped, dense = offset * array.itemsize, np.ascontiguousarray(array)
        address = self.allocate(skipped + max(array.nbytes, 1)) + skipped
        self._copy("cuMemcpyHtoDAsync_v2", address, dense.ctypes.data, array.nbytes)
        self._call("cuStreamSynchronize", self.stream)
        return address

    def download(self, address: int, like: Array) -> Array:
        array = np.empty(like.shape, like.dtype)
        self._copy("cuMemcpyDtoHAsync_v2", array.ctypes.data, address, array.nbytes)
        self._call("cuStreamSynchronize", self.stream)
        return array

    def queue_copy(self, to: int, source: int, size: int) -> None:
        self._copy("cuMemcpyDtoDAsync_v2", to, source, size)

    def record(self, stream: c.c_void_p) -> c.c_void_p:
        event = c.c_void_p()
        self._call("cuEventCreate", c.byref(event), 0)
        self._call("cuEventRecord", event, stream)
        return event

    def milliseconds_between(self, start: c.c_void_p, end: c.c_void_p) -> float:
        """Waits for the events, and destroys them."""
        self._call("cuEventSynchronize", end)
        milliseconds = self._elapsed(start, end)
        for event in (start, end):
            self._call("cuEventDestroy_v2", event)
        return milliseconds

    def _elapsed(self, start: c.c_void_p, end: c.c_void_p) -> float:
        milliseconds = c.c_float()
        self._call("cuEventElapsedTime", c.byref(milliseconds), start, end)
        return milliseconds.value

    def _attribute(self, attribute: int) -> int:
        value = c.c_int()
        self._call("cuDeviceGetAttribute", c.byref(value), attribute, 0)
        return value.value

    def _copy(self, function: str, to: int, source: int, size: int) -> None:
        if size:
            self._call(function, c.c_uint64(to), c.c_uint64(source), c.c_size_t(size), self.stream)

    def _call(self, function: str, *arguments: object) -> None:
        if result := getattr(self._driver, function)(*arguments):
            text = c.c_char_p()
            self._driver.cuGetErrorString(result, c.byref(text))
            raise RuntimeError(f"{function}: {(text.value or b'').decode()}")


class SimulatedDevice(Device):
    """The simulator works only when it is waited for, so the host's clock times its events."""

    def __init__(self) -> None:
        super().__init__()
        self._times: dict[int | None, float] = {}

    def record(self, stream: c.c_void_p) -> c.c_void_p:
        event = super().record(stream)
        self._call("cuEventSynchronize", event)
        self._times[event.value] = time.perf_counter()
        return event

    def _elapsed(self, start: c.c_void_p, end: c.c_void_p) -> float:
        return 1000 * (self._times.pop(end.value) - self._times.pop(start.value))
