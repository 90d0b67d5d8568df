"""Between DLPack's tensors and NumPy's arrays."""

import ctypes as c
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelc import abi

Array = NDArray[Any]
# DLPack's type codes, by NumPy's kinds.
CODES = {"i": 0, "u": 1, "f": 2, "b": 6}
LEGACY_DEFAULT_STREAM = 1

_capsule_contents = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(
    ("PyCapsule_GetPointer", c.pythonapi)
)


def numpy_type(dtype: abi.DataType) -> "np.dtype[Any] | None":
    kind = next((kind for kind, code in CODES.items() if code == dtype.code), None)
    return np.dtype(f"{kind}{dtype.bits // 8}") if kind and dtype.bits >= 8 else None


def is_on_gpu(tensor: Any) -> bool:
    if isinstance(tensor, np.ndarray) or not hasattr(tensor, "__dlpack_device__"):
        return False
    return tensor.__dlpack_device__()[0] in (abi.CUDA, abi.CUDA_MANAGED)


def export_in_order(tensor: Any) -> object:
    """The capsule of a GPU tensor. Its producer makes CUDA's legacy default stream, which a run
    waits for, wait for the work that writes it. Unasked, PyTorch orders nothing."""
    return tensor.__dlpack__(stream=LEGACY_DEFAULT_STREAM)


def is_foreign(tensor: Any) -> bool:
    """Whether it is a DLPack tensor that is not NumPy's."""
    return not isinstance(tensor, np.ndarray) and hasattr(tensor, "__dlpack__")


def dense(name: str, array: Array) -> Array:
    """Copies only an array that is strided, unaligned or of the other byte order."""
    if array.dtype.kind not in CODES:
        raise TypeError(f"'{name}' has the type {array.dtype}, which the model does not take")
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def check_writable(name: str, tensor: Any) -> None:
    """Checks that a run can write into the tensor itself, since a copy would lose the result. The
    library checks the type and shape, and the layout of a DLPack tensor."""
    if is_foreign(tensor):
        return
    if not isinstance(tensor, np.ndarray):
        kind = type(tensor).__name__
        raise TypeError(f"output '{name}' needs a NumPy array or a DLPack tensor, not a {kind}")
    if not tensor.flags.writeable:
        raise ValueError(f"the array for output '{name}' is read-only")
    if dense(name, tensor) is not tensor:
        raise ValueError(f"the array for output '{name}' is strided, unaligned or byte-swapped")


def address_of(array: Array) -> int:
    """Of a dense array."""
    try:
        # This takes under half the time of `array.ctypes`, but needs a byte that may be written.
        return c.addressof(c.c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return array.ctypes.data


def view(name: str, tensor: Any) -> tuple[abi.Tensor, object]:
    """A tensor's description, and what must stay alive while that is used."""
    if is_foreign(tensor):
        capsule = export_in_order(tensor) if is_on_gpu(tensor) else tensor.__dlpack__()
        return abi.Tensor.from_address(_capsule_contents(capsule, b"dltensor")), capsule
    array = dense(name, np.asarray(tensor))
    dtype = abi.DataType(CODES[array.dtype.kind], 8 * array.itemsize, 1)
    shape = (c.c_int64 * array.ndim)(*array.shape)
    return abi.Tensor(address_of(array), abi.CPU, 0, array.ndim, dtype, shape), (array, shape)


def copy_of(tensor: abi.Tensor, dtype: "np.dtype[Any]") -> Array:
    array = np.empty(tensor.shape[: tensor.ndim], dtype)
    c.memmove(array.ctypes.data, tensor.data, array.nbytes)
    return array
