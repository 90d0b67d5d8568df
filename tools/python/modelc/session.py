"""Stands in for ONNX Runtime's InferenceSession."""

import itertools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from modelc import abi, cache, descriptions, elf, feeds
from modelc.compiler import ENVIRONMENT_FAILURE, CompileError
from modelc.descriptions import ModelMetadata, NodeArg
from modelc.model import FilePath, Model, checked_seed
from modelc.pool import Pool
from modelc.ports import port_named
from modelc.providers import CPU, CUDA, Options, Providers, gpu_count, requested_gpu
from modelc.session_options import SessionOptions

# These steer ONNX Runtime's own optimizer.
_IGNORED_KEYWORDS = {"disabled_optimizers", "read_config_from_model"}


def _lacks_cuda(error: CompileError | abi.ModelError) -> bool:
    """Whether the machine is at fault, and not the model."""
    if isinstance(error, CompileError):
        return error.exit_code == ENVIRONMENT_FAILURE
    return error.status == abi.CUDA_UNAVAILABLE


def _seeds(model: Model, first: int | None) -> Callable[[], int]:
    """What gives each run its seed."""
    if first is not None:
        return itertools.count(first and checked_seed(model, first)).__next__
    if not model.takes_seed:
        return lambda: 0
    # Not from a generator in this process, whose forks would all draw the same numbers.
    return lambda: int.from_bytes(os.urandom(8), "little")


def _copies_of(node_args: list[NodeArg]) -> list[NodeArg]:
    """Callers write their own extents into a shape."""
    return [replace(arg, shape=list(arg.shape)) for arg in node_args]


class InferenceSession:
    """Takes an ONNX model's path or bytes, and compiles it unless the user's cache has its library.
    Or takes the path of a library. Any number of threads may call `run`.

    `sess_options` are ONNX Runtime's or modelc's. `compile_options` are those of `modelc.compile`.
    Random operators draw anew in each run, from `seed` if it is given."""

    # Private names are mangled, since subclasses were written to avoid only ONNX Runtime's.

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
        **others: Any,
    ) -> None:
        for name in sorted(others.keys() - _IGNORED_KEYWORDS):
            message = f"'{name}' is ignored; the compiler's options go in compile_options"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        if isinstance(path_or_bytes, bytes):
            self.__source: cache.Source = path_or_bytes
        else:
            self.__source = Path(path_or_bytes).absolute()
        # Callers read this private attribute of ONNX Runtime's.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self.__sess_options = SessionOptions() if sess_options is None else sess_options
        # To ONNX Runtime a negative count also means all.
        self.__threads = max(self.__sess_options.intra_op_num_threads, 0)
        self.__compile_options = dict(compile_options or {})
        self.__seed, self.__may_fall_back = seed, bool(int(enable_fallback))
        if getattr(sess_options, "optimized_model_filepath", None):
            warnings.warn("modelc writes no optimized model", RuntimeWarning, stacklevel=2)
        self.__open(requested_gpu(providers, provider_options))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """Returns those outputs in that order, or all if none is named."""
        if isinstance(output_names, str):
            raise TypeError(f"output_names is a list, such as ['{output_names}']")
        ports = self.__pool.first.outputs
        if output_names:
            ports = [port_named(name, ports, "outputs") for name in output_names]
        if run_options is not None and run_options.terminate:
            raise abi.ModelError(abi.STOPPED, "the run options have 'terminate' set")
        results = self.__pool.run(feeds.inputs_from(input_feed, self.__inputs), self.__next_seed())
        return [feeds.result_from(port, results[port.name]) for port in ports]

    def get_inputs(self) -> list[NodeArg]:
        return _copies_of(self.__input_args)

    def get_outputs(self) -> list[NodeArg]:
        return _copies_of(self.__output_args)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None are: an initializer is compiled in, unless `keep_input` makes it a plain input."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return self.__metadata

    def get_session_options(self) -> Any:
        return self.__sess_options

    def get_providers(self) -> list[str]:
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        for_gpu = {} if self.__gpu is None else {CUDA: {"device_id": str(self.__gpu)}}
        return for_gpu | {CPU: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Options] | None = None
    ) -> None:
        """Moves the session to another device."""
        if (gpu := requested_gpu(providers, provider_options)) != self.__gpu:
            self.__open(gpu)

    def enable_fallback(self) -> None:
        """`set_providers` then takes the CPU if it cannot use the GPU."""
        self.__may_fall_back = True

    def disable_fallback(self) -> None:
        self.__may_fall_back = False

    def end_profiling(self) -> str:
        """The name of no file. `modelc bench` profiles a library."""
        return ""

    def __getstate__(self) -> NoReturn:
        raise TypeError("a session cannot be pickled; make one in each process, from the cache")

    def __open(self, gpu: int | None) -> None:
        if isinstance(self.__source, Path) and elf.is_elf(self.__source):
            self.__open_library(self.__source, gpu)
            return
        try:
            self.__open_model(gpu)
        except (CompileError, abi.ModelError) as error:
            if gpu is None or not self.__may_fall_back or not _lacks_cuda(error):
                raise
            warnings.warn(f"using the CPU instead of {CUDA}: {error}", RuntimeWarning, stacklevel=3)
            self.__open_model(None)

    def __open_library(self, library: Path, gpu: int | None) -> None:
        if self.__compile_options:
            raise ValueError(f"{library} is compiled already, so it takes no compile_options")
        model = self.__load(library, gpu)
        if gpu is not None and model.graph["target"] != "cuda":
            problem = f"{library} was not compiled for CUDA"
            if not self.__may_fall_back:
                raise ValueError(problem)
            warnings.warn(
                f"using the CPU instead of {CUDA}: {problem}", RuntimeWarning, stacklevel=4
            )
        self.__use(model, gpu, None)

    def __open_model(self, gpu: int | None) -> None:
        options = dict(self.__compile_options)
        if fixed := getattr(self.__sess_options, "fixed_dimensions", None):
            options["dim"] = [fixed, options.get("dim") or []]
        if gpu is not None:
            # Found out first, since compiling for CUDA is slow.
            if gpu >= gpu_count():
                raise abi.ModelError(abi.CUDA_UNAVAILABLE, f"this machine has no GPU {gpu}")
            options.setdefault("target", "cuda")
        model, hold = cache.load_compiled(
            self.__source, options, lambda path: self.__load(path, gpu)
        )
        self.__use(model, gpu, hold)

    def __load(self, library: Path, gpu: int | None) -> Model:
        return Model(library, self.__threads, device=gpu or 0)

    def __use(self, model: Model, gpu: int | None, hold: object) -> None:
        if model.states:
            raise ValueError("a session keeps no state between runs; use modelc.load for that")
        graph = model.graph
        self.__gpu = (gpu or 0) if graph["target"] == "cuda" else None
        self.__input_args = descriptions.node_args_of(graph, "inputs")
        self.__output_args = descriptions.node_args_of(graph, "outputs")
        self.__metadata = descriptions.metadata_of(graph)
        self.__inputs = {port.name: port for port in model.inputs}
        self.__next_seed = _seeds(model, self.__seed)
        self.__pool, self.__hold = Pool(model, self.__threads, self.__gpu is not None), hold
