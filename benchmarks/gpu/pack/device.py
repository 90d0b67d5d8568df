"""The little of the CUDA driver that it takes to keep tensors on the GPU."""

import ctypes as c
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
NON_BLOCKING = 1


class Device:
    """GPU 0, with its primary context current, and a stream. Memory is never freed."""

    def __init__(self) -> None:
        self._driver = c.CDLL("libcuda.so.1")
        context, self.stream = c.c_void_p(), c.c_void_p()
        self._call("cuInit", 0)
        self._call("cuDevicePrimaryCtxRetain", c.byref(context), 0)
        self._call("cuCtxPushCurrent_v2", context)
        self._call("cuStreamCreate", c.byref(self.stream), NON_BLOCKING)

    def upload(self, array: Array, offset: int = 0) -> int:
        """Returns the address of a copy that lies `offset` elements into a new allocation."""
        start, skipped = c.c_uint64(), offset * array.itemsize
        self._call("cuMemAlloc_v2", c.byref(start), c.c_size_t(skipped + max(array.nbytes, 1)))
        self._copy("cuMemcpyHtoDAsync_v2", start.value + skipped, array.ctypes.data, array.nbytes)
        return start.value + skipped

    def download(self, address: int, like: Array) -> Array:
        array = np.empty_like(like)
        self._copy("cuMemcpyDtoHAsync_v2", array.ctypes.data, address, array.nbytes)
        return array

    def _copy(self, function: str, to: int, source: int, size: int) -> None:
        self._call(function, c.c_uint64(to), c.c_uint64(source), c.c_size_t(size), self.stream)
        self._call("cuStreamSynchronize", self.stream)

    def _call(self, function: str, *arguments: object) -> None:
        if result := getattr(self._driver, function)(*arguments):
            text = c.c_char_p()
            self._driver.cuGetErrorString(result, c.byref(text))
            raise RuntimeError(f"{function}: {(text.value or b'').decode()}")
