"""Stands in for ONNX Runtime's InferenceSession."""

import itertools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from modelc import abi, cache, descriptions, elf, feeds
from modelc.compiler import ENVIRONMENT_FAILURE, CompileError
from modelc.descriptions import ModelMetadata, NodeArg
from modelc.model import FilePath, Model
from modelc.pool import Pool
from modelc.ports import port_named
from modelc.providers import CPU, CUDA, Options, Providers, gpu_count, requested_gpu
from modelc.session_options import SessionOptions


def _lacks_cuda(error: CompileError | abi.ModelError) -> bool:
    """Whether the machine is at fault, and not the model."""
    if isinstance(error, CompileError):
        return error.exit_code == ENVIRONMENT_FAILURE
    return error.status == abi.CUDA_UNAVAILABLE


def _seeds(model: Model, first: int | None) -> Callable[[], int]:
    """What gives each run its seed."""
    if first is not None:
        return itertools.count(first).__next__
    if not model.takes_seed:
        return lambda: 0
    # Not from a generator in this process, whose forks would all draw the same numbers.
    return lambda: int.from_bytes(os.urandom(8), "little")


class InferenceSession:
    """Takes an ONNX model's path or bytes, and compiles it unless the user's cache has its library.
    Or takes the path of a library. Any number of threads may call `run`.

    `sess_options` are ONNX Runtime's or modelc's. `compile_options` are those of `modelc.compile`.
    Random operators draw anew in each run, from `seed` if it is given. ONNX Runtime's other
    keywords steer its own optimizer, and are ignored."""

    def __init__(
        self,
        path_or_bytes: FilePath | bytes,
        sess_options: Any = None,
        providers: Providers | None = None,
        provider_options: Sequence[Options] | None = None,
        *,
        compile_options: Mapping[str, Any] | None = None,
        seed: int | None = None,
        enable_fallback: bool = True,
        **_ignored: Any,
    ) -> None:
        if isinstance(path_or_bytes, bytes):
            self._source: cache.Source = path_or_bytes
        else:
            self._source = Path(path_or_bytes).absolute()
        # Callers read this private attribute of ONNX Runtime's.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._sess_options = SessionOptions() if sess_options is None else sess_options
        # To ONNX Runtime a negative count also means all.
        self._threads = max(self._sess_options.intra_op_num_threads, 0)
        self._compile_options = dict(compile_options or {})
        self._seed, self._may_fall_back = seed, bool(int(enable_fallback))
        if getattr(sess_options, "optimized_model_filepath", None):
            warnings.warn("modelc writes no optimized model", RuntimeWarning, stacklevel=2)
        self._open(requested_gpu(providers, provider_options))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """Returns those outputs in that order, or all if none is named."""
        if isinstance(output_names, str):
            raise TypeError(f"output_names is a list, such as ['{output_names}']")
        ports = self._pool.first.outputs
        if output_names:
            ports = [port_named(name, ports, "outputs") for name in output_names]
        if run_options is not None and run_options.terminate:
            raise abi.ModelError(abi.STOPPED, "the run options have 'terminate' set")
        results = self._pool.run(feeds.inputs_from(input_feed, self._inputs), self._next_seed())
        return [feeds.result_from(port, results[port.name]) for port in ports]

    def get_inputs(self) -> list[NodeArg]:
        return list(self._input_args)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._output_args)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None are: an initializer is compiled in, unless `keep_input` makes it a plain input."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> Any:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        for_gpu = {} if self._gpu is None else {CUDA: {"device_id": str(self._gpu)}}
        return for_gpu | {CPU: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Options] | None = None
    ) -> None:
        """Moves the session to another device."""
        if (gpu := requested_gpu(providers, provider_options)) != self._gpu:
            self._open(gpu)

    def enable_fallback(self) -> None:
        """`set_providers` then takes the CPU if it cannot use the GPU."""
        self._may_fall_back = True

    def disable_fallback(self) -> None:
        self._may_fall_back = False

    def _open(self, gpu: int | None) -> None:
        if isinstance(self._source, Path) and elf.is_elf(self._source):
            self._open_library(self._source, gpu)
            return
        try:
            self._open_model(gpu)
        except (CompileError, abi.ModelError) as error:
            if gpu is None or not self._may_fall_back or not _lacks_cuda(error):
                raise
            warnings.warn(f"using the CPU instead of {CUDA}: {error}", RuntimeWarning, stacklevel=3)
            self._open_model(None)

    def _open_library(self, library: Path, gpu: int | None) -> None:
        if self._compile_options:
            raise ValueError(f"{library} is compiled already, so it takes no compile_options")
        self._use(self._load(library, gpu), gpu, None)

    def _open_model(self, gpu: int | None) -> None:
        options = dict(self._compile_options)
        if fixed := getattr(self._sess_options, "fixed_dimensions", None):
            options["dim"] = [fixed, options.get("dim") or []]
        if gpu is not None:
            # Found out first, since compiling for CUDA is slow.
            if gpu >= gpu_count():
                raise abi.ModelError(abi.CUDA_UNAVAILABLE, f"this machine has no GPU {gpu}")
            options.setdefault("target", "cuda")
        model, hold = cache.load_compiled(self._source, options, lambda path: self._load(path, gpu))
        self._use(model, gpu, hold)

    def _load(self, library: Path, gpu: int | None) -> Model:
        return Model(library, self._threads, device=gpu or 0)

    def _use(self, model: Model, gpu: int | None, hold: object) -> None:
        if model.states:
            raise ValueError("a session keeps no state between runs; use modelc.load for that")
        graph = model.graph
        self._gpu = (gpu or 0) if graph["target"] == "cuda" else None
        self._input_args = descriptions.node_args_of(graph, "inputs")
        self._output_args = descriptions.node_args_of(graph, "outputs")
        self._metadata = descriptions.metadata_of(graph)
        self._inputs = {port.name: port for port in model.inputs}
        self._next_seed = _seeds(model, self._seed)
        self._pool, self._hold = Pool(model, self._threads, self._gpu is not None), hold
