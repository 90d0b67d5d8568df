"""Carries a library, and the files that it needs, to workers that have no folder in common."""

import mmap
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modelc import elf
from modelc.library import open_library
from modelc.model import Model, load
from modelc.workers.interface import Interface, read_interface

# Files travel in pieces, so that they may be larger than Ray's object store.
_PIECE_BYTES = 16 << 20


@dataclass(frozen=True)
class Shipment:
    """The files as they were when it was packed, so that every worker has the same build."""

    interface: Interface
    library_name: str
    # The pieces of each file: bytes, or references into Ray's object store.
    files: dict[str, list[Any]]
    # A weights file that every node has, and that is not among `files`.
    shared_weights: Path | None

    def load(self, threads: int) -> Model:
        # A model keeps its files mapped, so their names may go at once.
        with tempfile.TemporaryDirectory(prefix="modelc-") as folder:
            for name, pieces in self.files.items():
                with Path(folder, name).open("wb") as file:
                    file.writelines(map(_fetch, pieces))
            return load(Path(folder, self.library_name), threads, weights_file=self.shared_weights)


def ship(library: str | os.PathLike[str], *, shared_weights: bool = False) -> Shipment:
    """Puts the files in Ray's object store, where they last as long as this process. With
    `shared_weights`, workers read any weights file from the path that it has here."""
    import ray

    return _pack(Path(library), shared_weights, ray.put)


def ship_by_value(library: Path, *, shared_weights: bool, most_bytes: int) -> Shipment:
    """Holds the files itself, so it needs no cluster yet, and outlives this process."""
    size = 0

    def keep(piece: bytes) -> bytes:
        nonlocal size
        size += len(piece)
        if size > most_bytes:
            raise ValueError(
                f"{library} and its files are over the limit of {most_bytes} bytes; compile it "
                "with --weights=external and set shared_weights, or use python -m modelc.serve"
            )
        return piece

    return _pack(library, shared_weights, keep)


def _pack(library: Path, shared_weights: bool, store: Callable[[bytes], Any]) -> Shipment:
    library = library.absolute()
    interface, paths = read_interface(library), [library, *_libraries_beside(library)]
    weights = open_library(library).weights_beside(library)
    if weights and not weights.exists():
        raise FileNotFoundError(f"{library} needs the weights file {weights.name} beside it")
    if weights and not shared_weights:
        paths.append(weights)
    files = {path.name: list(map(store, _pieces_of(path))) for path in paths}
    return Shipment(interface, library.name, files, weights if shared_weights else None)


def _pieces_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            yield piece


def _libraries_beside(library: Path) -> list[Path]:
    """Those of a plug-in, which the loader would find there."""
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        names = [os.fsdecode(name) for name in elf.needed_libraries(data)]
    paths = [library.with_name(name) for name in names if "/" not in name]
    return [path for path in paths if path.exists()]


def _fetch(piece: Any) -> bytes:
    if isinstance(piece, bytes):
        return piece
    import ray

    return bytes(ray.get(piece))
