"""A compiled library with a context."""

import ctypes as c
import json
import operator
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import get_ident
from typing import Any

import numpy as np

from modelc import abi
from modelc.context import Context, Deadline, call
from modelc.library import open_library
from modelc.tensors import Array, copy_of, export_in_order, is_on_gpu, numpy_type, view

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Port:
    """An input, an output or a state."""

    name: str
    # None for a type that NumPy lacks, such as bfloat16.
    dtype: "np.dtype[Any] | None"
    # A dynamic extent is a formula, such as "2*length".
    shape: tuple[int | str, ...]
    has_data_dependent_shape: bool


def _encode(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


class Model:
    """Runs on one model take turns; load it again for runs that overlap. They share the weights."""

    def __init__(
        self,
        path: FilePath,
        threads: int = 0,
        *,
        device: int = 0,
        weights_file: FilePath | None = None,
        cpu_level: str | None = None,
    ) -> None:
        path = Path(path).absolute()
        library = open_library(path)
        self._api = library.api
        self.inputs = self._describe(abi.INPUT)
        self.outputs = self._describe(abi.OUTPUT)
        self.states = self._describe(abi.STATE) if library.has_state else []
        weights = weights_file or library.weights_beside(path)
        options = abi.ModelOptions(
            c.sizeof(abi.ModelOptions),
            device,
            os.fsencode(weights) if weights else None,
            None if cpu_level is None else _encode(cpu_level),
        )
        self._context = Context(library, options, threads)
        self.cpu_level = cpu_level or library.best_cpu_level()

    @property
    def graph(self) -> dict[str, Any]:
        """The graph JSON."""
        return dict(json.loads(self._api.graph_json()))

    def run(self, inputs: Mapping[str, Any], *, timeout: float | None = None) -> dict[str, Array]:
        """Takes NumPy arrays or any DLPack tensors, and returns new arrays. Raises
        ModelTimeoutError if that takes more than `timeout` seconds."""
        if timeout is None:
            return self._bind(inputs, None)()
        deadline = Deadline(timeout)
        return self._bind(inputs, deadline)(deadline)

    def bind(
        self, inputs: Mapping[str, Any], *, timeout: float | None = None
    ) -> Callable[[], dict[str, Array]]:
        """Prepares a run that can be repeated cheaply. Each reads what the inputs then hold, unless
        they had to be copied, and overwrites the arrays that the last one returned."""
        run = self._bind(inputs, None if timeout is None else Deadline(timeout))
        on_gpu = [tensor for tensor in inputs.values() if is_on_gpu(tensor)]
        if timeout is None and not on_gpu:
            return run

        def run_in_order() -> dict[str, Array]:
            for tensor in on_gpu:
                export_in_order(tensor)
            return run(None if timeout is None else Deadline(timeout))

        return run_in_order

    def reset_state(self) -> None:
        """Empties each state that grows, and zeroes the others."""
        with self._turn_at_state() as handle:
            call(self._api.reset_state, handle)

    def truncate_state(self, length: int) -> None:
        """Keeps the first `length` positions."""
        length = operator.index(length)
        if c.c_int64(length).value != length:
            raise OverflowError(f"a state cannot be cut to {length} positions")
        with self._turn_at_state() as handle:
            call(self._api.truncate_state, handle, length)

    def state_length(self) -> int:
        """The number of positions along the axis that grows."""
        length = c.c_int64()
        with self._turn_at_state() as handle:
            call(self._api.state_length, handle, c.byref(length))
        return length.value

    def get_state(self, name: str) -> Array:
        """Copies the state that feeds the input `name` into a new array."""
        with self._turn_at_state() as handle:
            port = self._state_named(name)
            if port.dtype is None:
                raise TypeError(f"state '{name}' has a type that NumPy lacks")
            shape = (c.c_int64 * len(port.shape))()
            call(self._api.state_shape, handle, _encode(name), shape)
            array = np.empty(tuple(shape), port.dtype)
            tensor, _alive = view(name, array)
            call(self._api.get_state, handle, _encode(name), c.byref(tensor))
        return array

    def set_state(self, name: str, value: Any) -> None:
        """Copies a NumPy array or a DLPack tensor into the state that feeds the input `name`."""
        tensor, _alive = view(name, value)
        with self._turn_at_state() as handle:
            port = self._state_named(name)
            call(self._api.set_state, handle, _encode(port.name), c.byref(tensor))

    @contextmanager
    def _turn_at_state(self) -> Iterator[c.c_void_p]:
        if not self.states:
            raise ValueError("the model has no state; compile it with --state")
        with self._context.lock:
            yield self._context.handle

    def _state_named(self, name: str) -> Port:
        for port in self.states:
            if port.name == name:
                return port
        raise ValueError(f"the model's states are {[p.name for p in self.states]}, not '{name}'")

    def _bind(
        self, inputs: Mapping[str, Any], deadline: Deadline | None
    ) -> Callable[..., dict[str, Array]]:
        names = [port.name for port in self.inputs]
        if set(inputs) != set(names):
            raise ValueError(f"the model's inputs are {names}, not {list(inputs)}")
        views = [view(name, inputs[name]) for name in names]
        given = (abi.Tensor * len(views))(*(tensor for tensor, _ in views))
        context, handle = self._context, self._context.handle
        with context.turn(deadline):
            if not handle:
                context.open()
            arrays = [self._allocate(given, index) for index in range(len(self.outputs))]
        views += [view("output", array) for array in arrays]
        filled = (abi.Tensor * len(arrays))(*(tensor for tensor, _ in views[len(names) :]))
        results = {port.name: array for port, array in zip(self.outputs, arrays, strict=True)}
        owned = [i for i, port in enumerate(self.outputs) if port.has_data_dependent_shape]
        run, message = self._api.run, abi.Message()
        # Converting these on each call would take as long as a small model.
        sources, targets, error = c.byref(given), c.byref(filled), c.byref(message)
        source_count, target_count = map(c.c_size_t.from_param, (len(given), len(filled)))

        def run_bound(deadline: Deadline | None = None, _alive: object = views) -> dict[str, Array]:
            with context.lock if deadline is None else context.turn(deadline):
                if not handle:
                    context.open()
                if deadline is not None:
                    options = context.options_until(deadline)
                elif get_ident() == context.main_thread:
                    options = context.main_thread_options
                else:
                    options = None
                if status := run(
                    handle, sources, source_count, targets, target_count, options, error
                ):
                    raise context.failure(status, message.value, deadline)
                for index in owned:
                    tensor = abi.Tensor()
                    call(self._api.owned_output, handle, index, c.byref(tensor))
                    results[self.outputs[index].name] = copy_of(tensor, arrays[index].dtype)
            return results

        return run_bound

    def _allocate(self, inputs: "c.Array[abi.Tensor]", index: int) -> Array:
        port = self.outputs[index]
        if port.dtype is None:
            raise TypeError(f"output '{port.name}' has a type that NumPy lacks")
        shape = (c.c_int64 * len(port.shape))()
        call(self._api.output_shape, self._context.handle, inputs, len(inputs), index, shape)
        return np.empty([max(extent, 0) for extent in shape], port.dtype)

    def _describe(self, side: int) -> list[Port]:
        ports = []
        for index in range(self._api.port_count(side)):
            port, axis = abi.Port(c.sizeof(abi.Port)), abi.Axis(c.sizeof(abi.Axis))
            call(self._api.describe_port, side, index, c.byref(port))
            shape = []
            for position in range(port.rank):
                call(self._api.describe_axis, side, index, position, c.byref(axis))
                shape.append(
                    axis.extent if axis.extent >= 0 else axis.text.decode(errors="replace")
                )
            name = port.name.decode(errors="surrogateescape")
            ports.append(
                Port(name, numpy_type(port.dtype), tuple(shape), bool(port.owned_by_context))
            )
        return ports


def load(
    path: FilePath,
    threads: int = 0,
    *,
    device: int = 0,
    weights_file: FilePath | None = None,
    cpu_level: str | None = None,
) -> Model:
    """Loads NAME.so. With 0 threads it uses all that the process may. `device` is the ordinal of
    the GPU, for a library that uses one. `cpu_level` names one of the library's, to take instead
    of the best."""
    return Model(path, threads, device=device, weights_file=weights_file, cpu_level=cpu_level)
