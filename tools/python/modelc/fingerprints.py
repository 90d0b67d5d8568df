"""What tells one file, compiler or CPU from another, quickly enough for every start."""

import functools
import hashlib
import itertools
import os
import platform
import subprocess
import time
from pathlib import Path

from modelc import elf
from modelc.library import SETTLING_NS, version_of
from modelc.notes import Notes

_CHUNK_BYTES = 1 << 20
# The fields of /proc/cpuinfo that decide what `--cpu=native` means, on x86-64 and on AArch64.
_CPU_FIELDS = {"vendor_id", "cpu family", "model", "stepping", "flags"}
_CPU_FIELDS |= {"CPU implementer", "CPU part", "Features"}
_NVCC_VARIABLES = (
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "PTXAS_FLAGS",
    "CUDAFE_FLAGS",
    "NVVM_FLAGS",
)


def _shows_changes(changed_ns: int) -> bool:
    """Whether any later change to a file would show in its times. Whole seconds are too coarse,
    and are also what images such as SquashFS have, which may give all files one time."""
    return changed_ns % 10**9 != 0 and abs(time.time_ns() - changed_ns) > SETTLING_NS


def of_file(path: Path, notes: Notes) -> str:
    """A hash of its contents, which are read only once for as long as it stays unchanged."""
    with path.open("rb") as file:
        version = version_of(file.fileno())
        key = ("contents", str(path), version)
        if noted := notes.get(key):
            return str(noted)
        is_worth_noting, contents = _shows_changes(version.changed_ns), hashlib.sha256()
        while chunk := file.read(_CHUNK_BYTES):
            contents.update(chunk)
        if is_worth_noting and version_of(file.fileno()) == version:
            notes.put(key, contents.hexdigest())
    return contents.hexdigest()


def of_compiler(compiler: Path, notes: Notes) -> list[str]:
    """Its contents, since builds between two releases have one version."""
    parts = [of_file(compiler, notes)]
    if not elf.is_elf(compiler):
        # A script stays the same when the compiler that it starts does not.
        asked = subprocess.run([compiler, "--version"], capture_output=True, text=True, check=False)
        parts.append(asked.stdout)
    return parts


def of_nvcc_flags() -> list[str]:
    """These can change a GPU's results, as --use_fast_math does."""
    return [os.environ.get(name, "") for name in _NVCC_VARIABLES]


@functools.cache
def of_cpu() -> list[str]:
    with Path("/proc/cpuinfo").open() as info:
        first_core = itertools.takewhile(str.strip, info)
        fields = [line for line in first_core if line.partition(":")[0].strip() in _CPU_FIELDS]
    return [platform.machine(), *fields]
