"""A compiled library with a context."""

import copy
import ctypes as c
import itertools
import json
import operator
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from modelc import abi, frames, runs, strings
from modelc.context import Context, Deadline, SharedModel, call
from modelc.library import open_library
from modelc.ports import Port, buffer_rank, buffer_type, describe_ports, port_named
from modelc.tensors import Array, check_writable, export_in_order, is_foreign, is_on_gpu, view

FilePath = str | os.PathLike[str]
# A mapping from the inputs' names, or a pandas or Polars DataFrame.
Inputs = Mapping[str, Any] | Any
# The name, shape and type of each input.
Signature = tuple[object, ...]

# A model keeps this many, each with a few KiB for each port. The oldest makes way for a new one.
_MOST_PREPARED_RUNS = 64
# Replacing one at every miss would double the cost of runs whose shapes never repeat.
_MISSES_PER_REPLACEMENT = 16
# Looked up once, since `run` is timed in nanoseconds.
_ndarray = np.ndarray


def _encode(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _signature_of(inputs: dict[str, Any]) -> Signature | None:
    """None unless all are NumPy arrays."""
    parts: list[object] = []
    for name, array in inputs.items():
        if type(array) is not _ndarray:
            return None
        parts += name, array.shape, array.dtype
    return tuple(parts)


def _tensor_for(port: Port, value: Any) -> Any:
    if is_foreign(value):
        return value
    return strings.encode(port, value) if port.is_string else np.asarray(value)


class Model:
    """Runs on one model take turns; clone it for runs that overlap. They share the weights."""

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
        self.inputs = describe_ports(library, abi.INPUT)
        self.outputs = describe_ports(library, abi.OUTPUT)
        self.states = describe_ports(library, abi.STATE) if library.has_state else []
        self._inputs_by_name = {port.name: port for port in self.inputs}
        weights = weights_file or library.weights_beside(path)
        options = abi.ModelOptions(
            c.sizeof(abi.ModelOptions),
            device,
            os.fsencode(weights) if weights else None,
            None if cpu_level is None else _encode(cpu_level),
        )
        self._use(Context(SharedModel(library, options), threads))
        self.cpu_level = cpu_level or library.best_cpu_level()
        # Libraries began to record modelc's version when they began to take a seed.
        self.takes_seed = "version" in library.provenance

    def _use(self, context: Context) -> None:
        self._context = context
        self._prepared: dict[Signature | None, runs.PreparedRun] = {}
        self._misses = itertools.count()

    def clone(self, threads: int = 0) -> "Model":
        """A model whose runs overlap with this one's. It shares the weights, on a GPU too, and
        reads no file. It has its own workspace and threads, and starts with a reset state."""
        clone = copy.copy(self)
        clone._use(Context(self._context.model, threads))
        return clone

    @property
    def graph(self) -> dict[str, Any]:
        """The graph JSON."""
        return dict(json.loads(self._api.graph_json()))

    @property
    def metadata(self) -> dict[str, str]:
        """The ONNX model's `metadata_props`."""
        return dict(self._context.library.metadata)

    @property
    def provenance(self) -> dict[str, Any]:
        """How the library was built: modelc's version, the options, the CPU levels and the model's
        hash. An older library knows fewer of these."""
        return copy.deepcopy(self._context.library.provenance)

    def run(
        self,
        inputs: Inputs,
        outputs: Mapping[str, Any] | None = None,
        *,
        timeout: float | None = None,
        seed: int = 0,
    ) -> dict[str, Any]:
        """Takes NumPy arrays or any DLPack tensors by name, or a DataFrame. Writes into the tensors
        in `outputs`, and returns them with new arrays for the rest. Raises ModelTimeoutError if
        that takes more than `timeout` seconds. Each `seed` gives random operators new numbers."""
        deadline = None if timeout is None else Deadline(timeout)
        if seed != 0:
            seed = checked_seed(self, seed)
        if outputs is not None:
            return self._bind(self._tensors_of(inputs), outputs, deadline)(deadline, seed)
        if type(inputs) is dict:
            # Another thread may refill the caller's dict while this one waits for its turn.
            inputs = inputs.copy()
            if prepared := self._prepared.get(_signature_of(inputs)):
                return prepared(inputs, deadline, seed)
        return self._run_converted(inputs, deadline, seed)

    def bind(
        self,
        inputs: Inputs,
        outputs: Mapping[str, Any] | None = None,
        *,
        timeout: float | None = None,
    ) -> Callable[[], dict[str, Any]]:
        """Prepares a run that can be repeated cheaply. Each reads what the inputs then hold, unless
        they had to be copied, and overwrites the tensors that the last one returned."""
        deadline = None if timeout is None else Deadline(timeout)
        tensors, outputs = self._tensors_of(inputs), {} if outputs is None else outputs
        if frames.is_frame(inputs):
            # Or only the columns that need no conversion would follow the frame's changes.
            tensors = {name: column.copy() for name, column in tensors.items()}
        run = self._bind(tensors, outputs, deadline)
        on_gpu = list(filter(is_on_gpu, (*tensors.values(), *outputs.values())))
        if timeout is None and not on_gpu:
            return run

        def run_in_order() -> dict[str, Any]:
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
            port = port_named(name, self.states, "states")
            dtype, shape = buffer_type(port, "state"), (c.c_int64 * buffer_rank(port))()
            call(self._api.state_shape, handle, _encode(name), shape)
            array = np.empty(tuple(shape), dtype)
            tensor, _alive = view(name, array)
            call(self._api.get_state, handle, _encode(name), c.byref(tensor))
        return strings.decode(array) if port.is_string else array

    def set_state(self, name: str, value: Any) -> None:
        """Copies a NumPy array or a DLPack tensor into the state that feeds the input `name`."""
        with self._turn_at_state() as handle:
            port = port_named(name, self.states, "states")
            tensor, _alive = view(name, _tensor_for(port, value))
            call(self._api.set_state, handle, _encode(name), c.byref(tensor))

    @contextmanager
    def _turn_at_state(self) -> Iterator[c.c_void_p]:
        if not self.states:
            raise ValueError("the model has no state; compile it with --state")
        with self._context.lock:
            yield self._context.handle

    def _tensors_of(self, inputs: Inputs) -> dict[str, Any]:
        """A NumPy array or a DLPack tensor for each input, in the caller's order."""
        if not isinstance(inputs, dict) and frames.is_frame(inputs):
            inputs = frames.columns_of(inputs, self.inputs)
        ports = self._inputs_by_name
        if set(inputs) != ports.keys():
            raise ValueError(f"the model's inputs are {list(ports)}, not {list(inputs)}")
        return {name: _tensor_for(ports[name], inputs[name]) for name in inputs}

    def _bind(
        self, inputs: dict[str, Any], outputs: Mapping[str, Any], deadline: Deadline | None
    ) -> Callable[..., dict[str, Any]]:
        if not isinstance(outputs, Mapping):
            raise TypeError(f"outputs must map names to tensors, not be a {type(outputs).__name__}")
        outputs = dict(outputs)
        for name, tensor in outputs.items():
            port = port_named(name, self.outputs, "outputs")
            if port.has_data_dependent_shape or port.is_string:
                why = "holds strings" if port.is_string else "has a shape that the data decides"
                raise ValueError(f"output '{name}' {why}, so only a run can make its array")
            check_writable(name, tensor)
        return runs.bind(self._context, (self.inputs, self.outputs), inputs, outputs, deadline)

    def _run_converted(
        self, inputs: Inputs, deadline: Deadline | None, seed: int
    ) -> dict[str, Array]:
        tensors, ports = self._tensors_of(inputs), (self.inputs, self.outputs)
        signature = _signature_of(tensors)
        if prepared := self._prepared.get(signature):
            return prepared(tensors, deadline, seed)
        # The shapes of the outputs may depend on a state.
        if signature is None or self.states or not self._is_worth_preparing():
            return runs.bind(self._context, ports, tensors, {}, deadline)(deadline, seed)
        with self._context.turn(deadline):
            self._prepared[signature] = prepared = runs.prepare(self._context, ports, tensors)
            if len(self._prepared) > _MOST_PREPARED_RUNS:
                del self._prepared[next(iter(self._prepared))]
        return prepared(tensors, deadline, seed)

    def _is_worth_preparing(self) -> bool:
        has_room = len(self._prepared) < _MOST_PREPARED_RUNS
        return has_room or next(self._misses) % _MISSES_PER_REPLACEMENT == 0


def checked_seed(model: Model, seed: int) -> int:
    seed = operator.index(seed)
    if not 0 <= seed < 2**64:
        raise ValueError(f"the seed must be from 0 to 2**64 - 1, not {seed}")
    if not model.takes_seed:
        raise ValueError("this library is too old to take a seed; compile it again")
    return seed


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
