"""Runs clang-tidy, and remembers what passed by content so that other checkouts can skip it."""

import hashlib
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from includes import files_read_by

# C has its own naming, and none of what the modernize checks suggest.
C_OPTIONS = ["--checks=-readability-identifier-naming,-modernize-*"]
PRECOMPILED = re.compile(r" -Xclang -include(-pch)? -Xclang \S+| -Xclang -fno-pch-timestamp")
DIAGNOSTIC_START = re.compile(r"^(?=\S.*:\d+:\d+: (?:error|warning): )", re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """A file, and the flags to parse it with."""

    file: Path
    flags: list[str]

    def project_files(self, root: Path) -> set[Path]:
        folders = (Path(flag[2:]) for flag in self.flags if flag.startswith("-I"))
        return files_read_by(self.file, tuple(f for f in folders if f.is_relative_to(root)))


def built_units(root: Path) -> dict[Path, Unit]:
    units = {}
    for entry in json.loads((root / "build/compile_commands.json").read_text()):
        if Path(entry["file"]).is_relative_to(root / "build"):
            continue  # Generated, and perhaps not yet.
        # Without the precompiled headers, a source that lacks an include fails here.
        words = shlex.split(PRECOMPILED.sub("", entry["command"]))
        flags = [word for word in words[1 : words.index("-o")] if word != "-Werror"]
        units[Path(entry["file"])] = Unit(Path(entry["file"]), flags)
    return units


def is_c(file: Path, root: Path) -> bool:
    return file.suffix == ".c" or (file.suffix == ".h" and file.is_relative_to(root / "include"))


def standalone_unit(file: Path, root: Path, built: dict[Path, Unit]) -> Unit:
    """For a file with no compile command: a header, or a source that a custom command builds."""
    common = ["-Wall", "-Wextra", "-Wno-missing-field-initializers"]
    common += [f"-I{root / folder}" for folder in ("include", "lib", "targets", "test")]
    # For DLPack. The toolchain looks there by itself only when it compiles for this machine.
    common += ["-idirafter", str(Path(sys.prefix, "include"))]
    kind = "-header" if file.suffix in {".h", ".hpp", ".cuh"} else ""
    if is_c(file, root):
        flags = [f"-xc{kind}", "-std=c99", *common]
    else:
        user = next((unit for unit in built.values() if file in unit.project_files(root)), None)
        flags = [f"-xc++{kind}", *(user.flags if user else ["-std=c++23", *common])]
    return Unit(file, flags + folder_flags(file, root))


def folder_flags(file: Path, root: Path) -> list[str]:
    """What the nearest compile_flags.txt, clangd's file, adds. -I is relative to that file."""
    for folder in file.parents:
        if folder.is_relative_to(root) and (listed := folder / "compile_flags.txt").exists():
            return [
                f"-I{(folder / flag[2:]).resolve()}" if flag.startswith("-I") else flag
                for flag in listed.read_text().split()
            ]
    return []


def choose_units(files: list[Path], root: Path) -> list[Unit]:
    """The sources, and those headers that are not checked as part of one."""
    built = built_units(root)
    sources = [built.get(f) or standalone_unit(f, root, built) for f in files if f.suffix != ".h"]
    covered = {file for unit in sources for file in unit.project_files(root)}
    headers = [f for f in files if f.suffix == ".h" and (f not in covered or is_c(f, root))]
    units = [standalone_unit(header, root, built) for header in headers]
    parts = {file for unit in units for file in unit.project_files(root) - {unit.file}}
    return sources + [unit for unit in units if unit.file not in parts or is_c(unit.file, root)]


def command_for(unit: Unit, root: Path) -> list[str]:
    options = C_OPTIONS if is_c(unit.file, root) else []
    return ["clang-tidy", "--quiet", *options, str(unit.file), "--", *unit.flags]


def cache_key(unit: Unit, root: Path, tool: str) -> str:
    files = unit.project_files(root)
    configs = {d / ".clang-tidy" for f in files for d in f.parents if d.is_relative_to(root)}
    parts = [tool, *command_for(unit, root)]
    for file in sorted(files | set(filter(Path.exists, configs))):
        parts += [str(file), hashlib.sha256(file.read_bytes()).hexdigest()]
    return hashlib.sha256("\0".join(parts).replace(str(root), ".").encode()).hexdigest()


def check(files: list[Path], root: Path, cache: Path, jobs: int, tool: str) -> bool:
    """Prints the findings. `tool` must change whenever clang-tidy or the system headers do."""
    cache.mkdir(parents=True, exist_ok=True)
    units = choose_units(files, root)

    def key(unit: Unit) -> str:
        return cache_key(unit, root, tool)

    def findings(unit: Unit) -> list[str]:
        before = key(unit)
        run = subprocess.run(command_for(unit, root), capture_output=True, text=True, check=False)
        if run.returncode != 0:
            found = [text for text in DIAGNOSTIC_START.split(run.stdout) if text]
            return found or [f"{unit.file}: clang-tidy failed\n{run.stderr}"]
        if key(unit) == before:  # Otherwise it was edited while it was being checked.
            (cache / before).touch()
        return []

    stale = [unit for unit in units if not (cache / key(unit)).exists()]
    print(f"clang-tidy: {len(stale)} to check, {len(units) - len(stale)} cached", flush=True)
    # A mistake in a header is found once for every source that includes it.
    printed: set[str] = set()
    with ThreadPoolExecutor(jobs) as pool:
        for found in pool.map(findings, stale):
            print(*(text for text in found if text not in printed), sep="", end="", flush=True)
            printed.update(found)
    return not printed
