"""Runs whose arguments are built once, since building them takes far longer than a small model."""

import ctypes as c
from collections.abc import Callable, Mapping
from threading import get_ident
from typing import Any

import numpy as np

from modelc import abi, strings
from modelc.context import Context, Deadline, call
from modelc.ports import Port, buffer_rank, buffer_type
from modelc.tensors import Array, address_of, copy_of, dense, view

# A prepared run copies a tensor of up to this size through an array of its own, which is quicker
# than asking NumPy for its address. Beyond it glibc may copy with `rep movsb`, which on some CPUs
# is many times slower at some alignments.
_MOST_STAGED_BYTES = 2048

# Takes inputs of the shapes and types that it was prepared for, a deadline and a seed.
PreparedRun = Callable[[dict[str, Array], Deadline | None, int], dict[str, Array]]


class Arguments:
    """What the library's `run` takes, with new arrays for the outputs that are not `given`. Whoever
    makes or starts it has the context's turn. `start` keeps the descriptions of the tensors alive,
    but not their data."""

    def __init__(
        self,
        context: Context,
        inputs: list[abi.Tensor],
        ports: list[Port],
        given: Mapping[str, Any],
    ) -> None:
        if not context.handle:
            context.open()
        self.sources = (abi.Tensor * len(inputs))(*inputs)
        self.arrays = [
            given[port.name] if port.name in given else self._allocate(context, port, index)
            for index, port in enumerate(ports)
        ]
        self._views = [view("output", array) for array in self.arrays]
        self.targets = (abi.Tensor * len(ports))(*(tensor for tensor, _ in self._views))
        self.start = self._starter(context)

    def _allocate(self, context: Context, port: Port, index: int) -> Array:
        dtype, shape = buffer_type(port, "output"), (c.c_int64 * buffer_rank(port))()
        output_shape = context.library.api.output_shape
        call(output_shape, context.handle, self.sources, len(self.sources), index, shape)
        return np.empty([max(extent, 0) for extent in shape], dtype)

    def _starter(self, context: Context) -> Callable[[Deadline | None, int], None]:
        run, handle, message = context.library.api.run, context.handle, abi.Message()
        sources, targets, error = c.byref(self.sources), c.byref(self.targets), c.byref(message)
        source_count = c.c_size_t.from_param(len(self.sources))
        target_count = c.c_size_t.from_param(len(self.targets))

        def start(deadline: Deadline | None, seed: int) -> None:
            if not handle:
                context.open()
            if deadline is not None or seed:
                options = context.options_for(deadline, seed)
            elif get_ident() == context.main_thread:
                options = context.main_thread_options
            else:
                options = None
            if status := run(handle, sources, source_count, targets, target_count, options, error):
                raise context.failure(status, message.value, deadline)

        return start


def _reader(context: Context, port: Port, index: int, array: Array) -> Callable[[], Array]:
    """What makes a new array of an output, after a run that had `array` for it."""

    def read_owned() -> Array:
        tensor = abi.Tensor()
        call(context.library.api.owned_output, context.handle, index, c.byref(tensor))
        owned = copy_of(tensor, array.dtype)
        return strings.decode(owned) if port.is_string else owned

    if port.has_data_dependent_shape:
        return read_owned
    return (lambda: strings.decode(array)) if port.is_string else array.copy


def bind(
    context: Context,
    ports: tuple[list[Port], list[Port]],
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    deadline: Deadline | None,
) -> Callable[..., dict[str, Array]]:
    """A run that reads these tensors in place, and always writes into the same ones: `outputs`, and
    new arrays for the rest."""
    input_ports, output_ports = ports
    views = [view(port.name, inputs[port.name]) for port in input_ports]
    with context.turn(deadline):
        arguments = Arguments(context, [tensor for tensor, _ in views], output_ports, outputs)
    start, results, readers = arguments.start, {}, []
    for index, (port, array) in enumerate(zip(output_ports, arguments.arrays, strict=True)):
        results[port.name] = array
        if port.has_data_dependent_shape or port.is_string:
            readers.append((port.name, _reader(context, port, index, array)))
    alive = (views, arguments)

    def run_bound(
        deadline: Deadline | None = None, seed: int = 0, _alive: object = alive
    ) -> dict[str, Array]:
        with context.lock if deadline is None else context.turn(deadline):
            start(deadline, seed)
            for name, read in readers:
                results[name] = read()
        return results

    return run_bound


def _is_small(array: Array) -> bool:
    return array.nbytes <= _MOST_STAGED_BYTES


def prepare(
    context: Context, ports: tuple[list[Port], list[Port]], examples: dict[str, Array]
) -> PreparedRun:
    """A run that takes any arrays like these, and returns new ones. It keeps no large array.
    Whoever prepares it has the context's turn, and no output's shape may depend on a state."""
    input_ports, output_ports = ports
    staged = {name: dense(name, x.copy()) for name, x in examples.items() if _is_small(x)}
    views = [view(port.name, staged.get(port.name, examples[port.name])) for port in input_ports]
    arguments = Arguments(context, [tensor for tensor, _ in views], output_ports, {})
    start, staged_inputs = arguments.start, list(staged.items())
    large_inputs = [
        (port.name, tensor)
        for port, tensor in zip(input_ports, arguments.sources, strict=True)
        if port.name not in staged
    ]
    # A large output has no reader, and gets a new array before each run.
    readers: list[tuple[str, Callable[[], Array] | None]] = []
    large_outputs = []
    for index, (port, array) in enumerate(zip(output_ports, arguments.arrays, strict=True)):
        if port.has_data_dependent_shape or _is_small(array):
            readers.append((port.name, _reader(context, port, index, array)))
        else:
            readers.append((port.name, None))
            large_outputs.append((port, arguments.targets[index], array.shape, array.dtype))
    has_large = bool(large_inputs or large_outputs)

    def start_with_large(
        inputs: dict[str, Array], deadline: Deadline | None, seed: int
    ) -> dict[str, Array]:
        alive, arrays = [], {}
        for name, tensor in large_inputs:
            alive.append(array := dense(name, inputs[name]))
            tensor.data = address_of(array)
        for port, tensor, shape, dtype in large_outputs:
            arrays[port.name] = array = np.empty(shape, dtype)
            tensor.data = address_of(array)
        start(deadline, seed)
        for port, *_ in large_outputs:
            if port.is_string:
                arrays[port.name] = strings.decode(arrays[port.name])
        return arrays

    def run_prepared(
        inputs: dict[str, Array], deadline: Deadline | None, seed: int
    ) -> dict[str, Array]:
        results = {}
        with context.lock if deadline is None else context.turn(deadline):
            for name, array in staged_inputs:
                array[...] = inputs[name]
            if has_large:
                large = start_with_large(inputs, deadline, seed)
            else:
                start(deadline, seed)
            for name, read in readers:
                results[name] = large[name] if read is None else read()
        return results

    return run_prepared
