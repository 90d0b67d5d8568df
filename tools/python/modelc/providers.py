"""Chooses between the CPU and a GPU, given ONNX Runtime's execution providers."""

import ctypes as c
from collections.abc import Mapping, Sequence
from typing import Any

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_FOR_NVIDIA = {CUDA, "TensorrtExecutionProvider", "NvTensorRTRTXExecutionProvider"}

Options = Mapping[str, Any]
Providers = Sequence[str | tuple[str, Options]]


def _with_options(provider: object) -> tuple[str, Options]:
    match provider:
        case str(name):
            return name, {}
        case (str(name), Mapping() as options):
            return name, options
    raise ValueError(f"a provider is a name, or a name with a dict of options, not {provider!r}")


def requested_gpu(providers: Providers | None, options: Sequence[Options] | None) -> int | None:
    """The GPU's ordinal, or None for the CPU. Providers for other hardware are passed over."""
    if isinstance(providers, str):
        providers = [providers]
    listed: Sequence[object] = providers or []
    if listed and options is not None:
        if len(listed) != len(options):
            raise ValueError("'providers' and 'provider_options' must have the same length")
        listed = list(zip(listed, options, strict=True))
    for name, settings in list(map(_with_options, listed)):
        if name == CPU:
            break
        if name in _FOR_NVIDIA:
            return int(settings.get("device_id", 0))
    return None


def gpu_count() -> int:
    try:
        driver = c.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = c.c_int()
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(c.byref(count)) else count.value
