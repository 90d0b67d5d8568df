"""How a model is served. Each field is an option of the command, and an argument of the builder."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from modelc.workers.interface import Interface, read_interface
from modelc.workers.rows import batch_sizes


def _setting(default: Any, meaning: str, least: float | None = None) -> Any:
    return field(default=default, metadata={"help": meaning, "least": least})


@dataclass(frozen=True)
class Settings:
    library: Path
    name: str = _setting("", "the model's name in URLs; by default the library's")
    replicas: int = _setting(1, "processes that run the model", least=1)
    threads: int = _setting(1, "threads of each replica, and the CPUs that it reserves", least=1)
    gpus: float = _setting(1.0, "GPUs that each replica of a CUDA library reserves", least=0.01)
    max_batch_size: int = _setting(
        1, "rows in a batch of requests; raise it only if no row affects another", least=1
    )
    batch_wait_ms: float = _setting(0.0, "how long a request waits for a batch to fill", least=0)
    max_body_bytes: int = _setting(64 << 20, "the limit on a request's body", least=1)
    timeout: float = _setting(60.0, "seconds after which a run is stopped", least=0.001)
    shared_weights: bool = _setting(
        False, "ship no weights file, since every node has it at the same path"
    )

    def __post_init__(self) -> None:
        if "/" in self.name:
            raise ValueError(f"the name '{self.name}' has a '/', which would end it in a URL")
        for setting in fields(self):
            value, least = getattr(self, setting.name), setting.metadata.get("least")
            if least is not None and not least <= value < math.inf:
                raise ValueError(f"{setting.name} must be {least} or more, not {value}")

    @property
    def model_name(self) -> str:
        return self.name or self.library.stem

    def checked_interface(self) -> Interface:
        """Refuses, before anything has started, a library that cannot be served like this."""
        interface = read_interface(self.library)
        if self.max_batch_size > 1:
            try:
                batch_sizes(interface)
            except ValueError as error:
                raise ValueError(f"{self.library} cannot batch requests: {error}") from None
        return interface


def parse_settings(arguments: Mapping[str, Any]) -> Settings:
    """The values are text from `serve run`, and have types from a config file."""
    kinds = {setting.name: setting.type for setting in fields(Settings)}
    if unknown := [name for name in arguments if name not in kinds]:
        raise ValueError(f"the arguments {unknown} are not among {list(kinds)}")
    if "library" not in arguments:
        raise ValueError("the argument 'library' must give the path of a compiled model")
    return Settings(**{name: _parse(name, str(x), kinds[name]) for name, x in arguments.items()})


def _parse(name: str, text: str, kind: Any) -> Any:
    try:
        return {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        raise ValueError(f"{name} must be of the type {kind.__name__}, not '{text}'") from None
