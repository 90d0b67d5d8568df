"""Compiles a model once for each user.

Only the compiler knows which files a model needs besides its own, so a library is found in two
steps, as in ccache's direct mode. A *recipe* is all that is known beforehand, and leads to a note
that lists those files. The recipe and their contents then name the library's folder, and that name
leads to a note of the folder's checksums.
"""

import contextlib
import hashlib
import os
import re
import stat
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from modelc import abi, fingerprints
from modelc.compiler import CompileError, arguments_for, find_compiler, run_compiler
from modelc.library import SETTLING_NS, version_of
from modelc.model import Model
from modelc.notes import Notes, name_for
from modelc.store import Hold, Store

# A model's absolute path, or its contents.
Source = Path | bytes
Loader = Callable[[Path], Model]

_DEFAULT_MEGABYTES = 10_000
# External weights are mapped, not copied, so a start takes no longer for a large model.
_DEFAULT_OPTIONS = {"weights": "external"}
_OPTIONS_THAT_NAME_FILES = {"backend", "const", "tuning"}
_LIBRARY = "model.so"


def _most_bytes() -> int:
    text = os.environ.get("MODELC_SESSION_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not text.isdecimal():
        raise ValueError(f"MODELC_SESSION_CACHE_MB must be a whole number, not '{text}'")
    return int(text) * 10**6


def _users_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "modelc")
    try:
        folder = Path(os.environ.get("MODELC_CACHE") or default, "sessions").expanduser().absolute()
    except RuntimeError:
        raise OSError("this user has no home folder") from None
    folder.mkdir(0o700, parents=True, exist_ok=True)
    # Whoever can write there can run code in this process.
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise OSError(f"other users can write to {folder}")
    return folder


def _files_in(depfile: Path) -> list[Path]:
    """After its first rule, the compiler writes an empty one for each file that it has read."""
    rules = re.findall(r"^(\S.*):$", os.fsdecode(depfile.read_bytes()), re.MULTILINE)
    names = (re.sub(r"\\(?=[ #:])", "", rule).replace("$$", "$") for rule in rules)
    return [Path(name).absolute() for name in names]


def _changed_since(moment_ns: int, file: Path) -> bool:
    """The file, or the link that leads to it."""
    times = (file.stat().st_ctime_ns, file.lstat().st_ctime_ns)
    return any(moment_ns < changed <= time.time_ns() for changed in times)


def _for_bytes(error: CompileError, copy: Path) -> CompileError:
    """The compiler has read a temporary copy, of which the caller knows nothing."""
    message = str(error).replace(str(copy), "the model's bytes")
    if "external data" in message:
        message += "\n  note: for a model with external data, give its path"
    return CompileError(message, error.exit_code)


class _Request:
    """For the library of one model with one set of options, from the cache in one folder."""

    def __init__(
        self, folder: Path, source: Source, options: Mapping[str, Any], load: Loader
    ) -> None:
        self._store, self._notes = Store(folder), Notes(folder / "notes")
        self._source, self._options, self._load = source, options, load
        # External data is noted relative to this, so that a copy of a model finds its own.
        self._beside = source.parent if isinstance(source, Path) else Path("/")
        self._compiler = find_compiler()
        self._arguments = arguments_for({**_DEFAULT_OPTIONS, **options})
        self._origin = self._current_origin()
        self._recipe = self._current_recipe()

    def _current_origin(self) -> object:
        """Changes if the compiler, the model or its whole folder is replaced."""
        model = version_of(self._source) if isinstance(self._source, Path) else None
        return version_of(self._compiler), model, self._beside.stat().st_ino

    def _current_recipe(self) -> str:
        if isinstance(self._source, Path):
            model = fingerprints.of_file(self._source, self._notes)
        else:
            model = hashlib.sha256(self._source).hexdigest()
        compiler = fingerprints.of_compiler(self._compiler, self._notes)
        recipe = [model, self._arguments, compiler, fingerprints.of_cpu()]
        if self._options.get("target") == "cuda":
            recipe.append(fingerprints.of_nvcc_flags())
        if _OPTIONS_THAT_NAME_FILES & self._options.keys():
            # Those files do not move with the model, so the list of files holds only here.
            recipe += [str(Path.cwd()), str(self._beside)]
        return name_for(recipe)

    def _folder_name(self, files: list[str]) -> str:
        contents = [fingerprints.of_file(self._beside / file, self._notes) for file in files]
        return name_for([self._recipe, files, contents])

    def _checksums(self, folder: Path) -> list[str]:
        return [fingerprints.of_file(file, self._notes) for file in sorted(folder.glob("model.*"))]

    def find(self) -> tuple[Model, Hold] | None:
        """None if the library is missing or damaged."""
        if (files := self._notes.get(self._recipe)) is None:
            return None
        try:
            name = self._folder_name(files)
            hold = Hold(folder := self._store.libraries / name)
            if self._checksums(folder) == self._notes.get(name):
                return self._load(folder / _LIBRARY), hold
        except abi.ModelError as error:
            if error.status != abi.BAD_WEIGHTS:
                raise
        except (OSError, TypeError, ValueError):
            pass
        return None

    def build(self, most_bytes: int) -> tuple[Model, Hold]:
        with self._store.build_lock(self._recipe):
            if found := self.find():
                return found
            with self._store.draft() as draft:
                hold, started_ns = Hold(draft), time.time_ns()
                # Any change to a file that the compiler could miss then has a later time.
                time.sleep(SETTLING_NS / 1e9)
                files = self._compile(draft / _LIBRARY)
                model = self._load(draft / _LIBRARY)
                self._publish(draft, files, started_ns)
        self._store.trim(most_bytes)
        return model, hold

    def _compile(self, library: Path) -> list[str]:
        """Returns the files that were read, besides the model."""
        with tempfile.TemporaryDirectory() as scratch:
            depfile, model = Path(scratch, "model.d"), Path(scratch, "model.onnx")
            if isinstance(self._source, Path):
                model = self._source
            else:
                model.write_bytes(self._source)
            arguments = [*self._arguments, f"--depfile={depfile}"]
            try:
                run_compiler(self._compiler, model, library, arguments)
            except CompileError as error:
                if isinstance(self._source, Path):
                    raise
                raise _for_bytes(error, model) from None
            files = [file for file in _files_in(depfile) if file != model]
        return [str(f.relative_to(self._beside) if self._beside in f.parents else f) for f in files]

    def _publish(self, draft: Path, files: list[str], started_ns: int) -> None:
        """Unless something changed during the build: then its name would not say what it holds."""
        with contextlib.suppress(FileNotFoundError):
            name = self._folder_name(files)
            if (
                self._current_recipe() == self._recipe
                and self._current_origin() == self._origin
                and not any(_changed_since(started_ns, self._beside / file) for file in files)
                and self._store.publish(draft, name)
            ):
                # The hashes of files that have settled are noted, so the next start reads none.
                time.sleep(SETTLING_NS / 1e9)
                self._notes.put(name, self._checksums(self._store.libraries / name))
                self._notes.put(self._recipe, files)


def load_compiled(source: Source, options: Mapping[str, Any], load: Loader) -> tuple[Model, Hold]:
    """Calls `load` on the model's library. The cache keeps that for as long as the hold lives."""
    most_bytes = _most_bytes()
    try:
        folder = _users_folder()
    except OSError as error:
        problem = str(error)
    else:
        request = _Request(folder, source, options, load)
        if found := request.find():
            return found
        if os.access(folder, os.W_OK):
            return request.build(most_bytes)
        problem = f"{folder} is read-only"
    advice = "set MODELC_CACHE to a folder of your own"
    warnings.warn(f"compiling without a cache: {problem}; {advice}", RuntimeWarning, stacklevel=5)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        return _Request(Path(temporary), source, options, load).build(most_bytes)
