"""A compiled library, run on tensors that are on the GPU."""

import ctypes as c
from collections.abc import Callable
from pathlib import Path

from device import Array, Device
from modelc import abi
from modelc.library import open_api
from modelc.tensors import view

CUDA = 2


class RunOptions(c.Structure):
    _fields_ = (("size", c.c_size_t), ("cuda_stream", c.c_void_p))


def checked(function: Callable[..., int], *arguments: object) -> None:
    message = abi.Message()
    if function(*arguments, message):
        raise RuntimeError(message.value.decode())


class Library:
    def __init__(self, path: Path) -> None:
        self.api = open_api(path)
        model, self.context = c.c_void_p(), c.c_void_p()
        checked(self.api.create_model, None, c.byref(model))
        checked(self.api.create_context, model, None, c.byref(self.context))

    def wait(self) -> None:
        checked(c.CFUNCTYPE(c.c_int32)(self.api.wait), self.context)


class Job:
    """A run's tensors on the GPU. The outputs start as copies of these arrays."""

    def __init__(
        self, device: Device, inputs: list[Array], outputs: list[Array], offset: int = 0
    ) -> None:
        self.device, self.like = device, outputs
        self.views = [view("tensor", array) for array in inputs + outputs]
        tensors = [tensor for tensor, _ in self.views]
        for tensor, array in zip(tensors, inputs + outputs, strict=True):
            tensor.data, tensor.device_type = device.upload(array, offset), CUDA
        self.inputs = (abi.Tensor * len(inputs))(*tensors[: len(inputs)])
        self.outputs = (abi.Tensor * len(outputs))(*tensors[len(inputs) :])

    def starter(self, library: Library, stream: c.c_void_p) -> Callable[[], None]:
        """A function that queues the run on a stream."""
        options, message = RunOptions(c.sizeof(RunOptions), stream), abi.Message()
        inputs = (self.inputs, c.c_size_t(len(self.inputs)))
        outputs = (self.outputs, c.c_size_t(len(self.outputs)))
        run, arguments = (
            library.api.run,
            (library.context, *inputs, *outputs, c.byref(options), message),
        )

        def start() -> None:
            if run(*arguments):
                raise RuntimeError(message.value.decode())

        return start

    def results(self) -> list[Array]:
        pairs = zip(self.outputs, self.like, strict=True)
        return [self.device.download(tensor.data, like) for tensor, like in pairs]
