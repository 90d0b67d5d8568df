"""Finds the compiler and runs it."""

import logging
import os
import re
import shutil
import subprocess
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from modelc.model import FilePath

# The compiler's exit code when the machine lacks something, such as nvcc.
ENVIRONMENT_FAILURE = 4

# The wheel has it in a package beside this one.
_PACKAGED = Path(__file__).parents[1] / "modelc_compiler/bin/modelc"
# These take their several values as one, with commas. Other options are repeated.
_COMMA_SEPARATED = {"cpu", "cuda_arch"}


class CompileError(RuntimeError):
    """The compiler's message, with its `exit_code`. That is None if there is none to be had."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def find_compiler() -> Path:
    if _PACKAGED.is_file():
        return _PACKAGED
    chosen = os.environ.get("MODELC_COMPILER")
    if found := shutil.which(chosen or "modelc"):
        return Path(found).absolute()
    if chosen:
        raise CompileError(f"MODELC_COMPILER is '{chosen}', which is not a program")
    raise CompileError(
        "cannot find the modelc compiler: install the wheel that includes it, "
        "set MODELC_COMPILER to its path, or put it on the PATH"
    )


def _text_of(option: str, value: Any) -> str:
    """A sequence is the extents of a shape, or the bounds of a dimension."""
    if option == "shape" and isinstance(value, list | tuple):
        return "x".join("?" if extent is None else _text_of("dim", extent) for extent in value)
    if option == "dim" and isinstance(value, list | tuple):
        return "..".join(map(str, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _values_of(option: str, value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={_text_of(option, item)}" for key, item in value.items()]
    if not isinstance(value, list | tuple):
        return [_text_of(option, value)]
    texts = [text for item in value for text in _values_of(option, item)]
    return [",".join(texts)] if option in _COMMA_SEPARATED else texts


def arguments_for(options: Mapping[str, Any]) -> list[str]:
    """The same options give the same arguments, in whatever order they come."""
    arguments = []
    for option, value in sorted(options.items()):
        flag = "--" + option.replace("_", "-")
        if value is True:
            arguments.append(flag)
        elif value is not None and value is not False:
            arguments += [f"{flag}={text}" for text in _values_of(option, value)]
    return arguments


def _messages_in(log: str) -> list[str]:
    """Each with its notes, which are indented."""
    return re.findall(r"^.*\n(?:  .*\n)*", log, re.MULTILINE)


def _failure(log: str, exit_code: int) -> CompileError:
    if exit_code < 0:
        return CompileError(f"the compiler was ended by signal {-exit_code}\n{log}", exit_code)
    message = re.split("^error: ", log, maxsplit=1, flags=re.MULTILINE)[-1].rstrip()
    message = message or f"the compiler failed with exit code {exit_code}"
    return CompileError(message, exit_code or None)


def run_compiler(compiler: Path, model: Path, library: Path, arguments: list[str]) -> None:
    # Without `--`, a repeatable option could take the model for another value.
    command = [str(compiler), "compile", f"--output={library}", *arguments, "--", str(model)]
    try:
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace")
    except OSError as error:
        raise CompileError(f"cannot start {compiler}: {error.strerror}") from None
    with process:
        try:
            log = process.communicate()[1]
        finally:
            # After Ctrl-C. Unlike a kill, this lets it remove its temporary files.
            process.terminate()
    # A process that ignores SIGCHLD, as daemons do, gets 0 whatever has happened.
    if process.returncode != 0 or re.search("^error: ", log, re.MULTILINE):
        raise _failure(log, process.returncode)
    for message in _messages_in(log):
        if message.startswith("warning: "):
            warnings.warn(message.removeprefix("warning: ").rstrip(), RuntimeWarning, stacklevel=3)
        elif message.startswith(("info: ", "note: ")):
            logging.getLogger("modelc").info(message.partition(": ")[2].rstrip())
        else:
            sys.stderr.write(message)


def _usual_extension(options: Mapping[str, Any]) -> str:
    triple = str(options.get("triple"))
    return ".wasm" if triple.startswith("wasm") else ".a" if triple.endswith("eabihf") else ".so"


def compile(model: FilePath, output: FilePath | None = None, **options: Any) -> Path:
    """Compiles an ONNX file to a library, by default ./<its stem>.so, and returns that one's path.
    The options are those of `modelc compile`, with `_` for `-`: `target="cuda"`, `werror=True`,
    `dim={"batch": (1, 8)}`. Raises CompileError."""
    model = Path(model)
    library = Path(model.stem + _usual_extension(options) if output is None else output)
    run_compiler(find_compiler(), model, library, arguments_for(options))
    return library
