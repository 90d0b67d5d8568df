"""A compiled library, run on tensors that are on the GPU."""

import ctypes as c
from collections.abc import Callable
from pathlib import Path

import modelc
import numpy as np
from modelc import abi
from modelc.context import call
from modelc.tensors import copy_of, view

from benchmarks.gpu.pack.data_sets import DataSet
from benchmarks.gpu.pack.device import Array, Device

# What outputs hold before a run, so that an element which it leaves out shows.
BLANK = 77


class GpuTensor:
    """At `address`, with the shape and type of an array."""

    def __init__(self, address: int, like: Array) -> None:
        self.address, self.like = address, like
        self.described, self._alive = view("tensor", like)
        self.described.data, self.described.device_type = address, abi.CUDA


class Library(modelc.Model):
    """Adds runs that are only queued on the device's stream, and leave their outputs there."""

    def __init__(self, path: Path, device: Device) -> None:
        super().__init__(path, threads=1)
        self.device = device

    def run_from_host(self, inputs: list[Array]) -> list[Array]:
        names = (port.name for port in self.inputs)
        return list(self.run(dict(zip(names, inputs, strict=True))).values())

    def starter(self, inputs: list[GpuTensor], outputs: list[GpuTensor]) -> Callable[[], None]:
        """A function that queues the run."""
        options = abi.RunOptions(c.sizeof(abi.RunOptions), self.device.stream)
        run, message, arguments = self._api.run, abi.Message(), [self._context.handle]
        for tensors in (inputs, outputs):
            described = (abi.Tensor * len(tensors))(*(tensor.described for tensor in tensors))
            arguments += [described, c.c_size_t(len(tensors))]
        arguments += [c.byref(options), message]

        def start(_alive: object = (self, inputs, outputs)) -> None:
            if run(*arguments):
                raise RuntimeError(message.value.decode())

        return start

    def results(self, outputs: list[GpuTensor]) -> list[Array]:
        """Waits for the runs. An output of a shape that the data decides is the last run's."""
        call(c.CFUNCTYPE(c.c_int32)(self._api.wait), self._context.handle)
        arrays = []
        for index, (port, output) in enumerate(zip(self.outputs, outputs, strict=True)):
            if port.has_data_dependent_shape:
                owned = abi.Tensor()
                call(self._api.owned_output, self._context.handle, index, c.byref(owned))
                arrays.append(copy_of(owned, output.like.dtype))
            else:
                arrays.append(self.device.download(output.address, output.like))
        return arrays


class GpuRun:
    """A run on copies of a data set's tensors, each `offset` elements into its allocation."""

    def __init__(self, library: Library, data: DataSet, offset: int = 0) -> None:
        blanks = [np.full_like(output, BLANK) for output in data.outputs]
        inputs, self.outputs = (
            [GpuTensor(library.device.upload(array, offset), array) for array in arrays]
            for arrays in (data.inputs, blanks)
        )
        self.library, self.start = library, library.starter(inputs, self.outputs)

    def results(self) -> list[Array]:
        return self.library.results(self.outputs)
