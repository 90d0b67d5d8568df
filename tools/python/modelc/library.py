"""Opens a compiled library.

The loader maps a library's file, so `cp` over that file would end the process with SIGBUS, at the
latest when it exits. So what is loaded is a private copy.
"""

import contextlib
import ctypes as c
import itertools
import json
import mmap
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

from modelc import abi, elf

# A file's times move in ticks, so one that changed this recently could change again unnoticed.
SETTLING_NS = 50_000_000
_MFD_CLOEXEC = 1
_LONGEST_LABEL = 249
_DESCRIPTORS = Path("/proc/self/fd")

_libc = c.CDLL(None)
_libc.dlclose.argtypes = (c.c_void_p,)
_serial_numbers = itertools.count(1)


class FileVersion(NamedTuple):
    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int


def version_of(file: Path | int) -> FileVersion:
    """By its path or its descriptor."""
    status = os.stat(file)  # noqa: PTH116
    return FileVersion(
        status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )


@contextlib.contextmanager
def _private_file(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """An empty file, and a name that the loader has never seen: it knows a library by its name."""
    serial = next(_serial_numbers)
    # Many builds of Python lack os.memfd_create.
    label = os.fsencode(path.name)[:_LONGEST_LABEL]
    descriptor = _libc.memfd_create(label, _MFD_CLOEXEC) if _DESCRIPTORS.is_dir() else -1
    if descriptor >= 0:
        detour = f"{serial:b}".replace("1", "./").replace("0", "/")
        with os.fdopen(descriptor, "w+b") as file:
            yield file, f"{_DESCRIPTORS}/{detour}{descriptor}"
    else:
        with tempfile.NamedTemporaryFile(suffix=f"-{serial}.so") as file:
            yield file, file.name


def _load_from_beside(path: Path, name: bytes) -> None:
    """Stands in for the library's $ORIGIN, which the copy lacks."""
    try:
        c.CDLL(os.fsdecode(name), os.RTLD_NOLOAD)
    except OSError:
        if (beside := path.parent / os.fsdecode(name)).exists():
            c.CDLL(str(beside))


def _load_copy(source: BinaryIO, path: Path) -> c.CDLL:
    with _private_file(path) as (copy, copy_name):
        before = version_of(source.fileno())
        shutil.copyfileobj(source, copy)
        copy.flush()
        # Not the time of its last change of status, which a rename over it also sets.
        if version_of(source.fileno())[:-1] != before[:-1]:
            raise OSError(f"{path} is being written; load it when that has finished")
        if copy.tell() == 0:
            raise OSError(f"{path} is empty or truncated; copy or compile it again")
        with mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) as data:
            elf.check(data, path)
            needed = elf.needed_libraries(data)
        for name in needed:
            _load_from_beside(path, name)
        try:
            library = c.CDLL(copy_name)
        except OSError as error:
            raise OSError(f"cannot load {path}: {error}") from None
    # These are never closed, since a plug-in's library may have threads of its own.
    for name in needed:
        with contextlib.suppress(OSError):
            c.CDLL(os.fsdecode(name), os.RTLD_NOLOAD)
    return library


class Library:
    """Stays loaded for as long as this object lives."""

    def __init__(self, source: BinaryIO, path: Path) -> None:
        library = _load_copy(source, path)
        unload = weakref.finalize(self, _libc.dlclose, library._handle)
        unload.atexit = False  # type: ignore[misc]
        if not hasattr(library, "modelc_get_api"):
            raise ValueError(f"{path} was not compiled by modelc")
        library.modelc_get_api.restype = c.POINTER(abi.Api)
        self.api: abi.Api = library.modelc_get_api(abi.VERSION).contents
        self.can_cancel: bool = self.api.size > abi.Api.run_options_size.offset
        knows_state = self.api.size > abi.Api.set_state.offset
        self.has_state: bool = knows_state and self.api.port_count(abi.STATE) > 0
        graph = json.loads(self.api.graph_json())
        self.metadata: dict[str, str] = graph.get("metadata", {})
        self.provenance: dict[str, Any] = graph.get("provenance", {})
        self._weights_name: str | None = graph.get("weights_file")
        # By the index of a ZipMap's output.
        self.labels: dict[int, tuple[int | str, ...]] = {
            index: tuple(port["labels"])
            for index, port in enumerate(graph.get("outputs", []))
            if "labels" in port
        }

    def best_cpu_level(self) -> str | None:
        """None if this machine can run none, or if the library is too old to say."""
        knows_levels = self.api.size > abi.Api.best_cpu_level.offset
        name = self.api.best_cpu_level() if knows_levels else None
        return name.decode() if name else None

    def weights_beside(self, path: Path) -> Path | None:
        """The weights file, if there is one: beside `path`, or beside the file that it links to."""
        if self._weights_name is None:
            return None
        beside = path.parent / self._weights_name
        return beside if beside.exists() else path.resolve().parent / self._weights_name


_loaded: "weakref.WeakValueDictionary[FileVersion, Library]" = weakref.WeakValueDictionary()


def open_library(path: Path) -> Library:
    """Models of one unchanged file share a copy."""
    with path.open("rb") as source:
        version = version_of(source.fileno())
        is_settled = abs(time.time_ns() - version.changed_ns) > SETTLING_NS
        library = _loaded.get(version) or Library(source, path)
        if is_settled:
            _loaded[version] = library
        return library


_kept: list[Library] = []


def open_api(path: Path) -> abi.Api:
    """For a caller that uses the C API itself. The library stays loaded until the process ends."""
    _kept.append(library := open_library(path.absolute()))
    return library.api
