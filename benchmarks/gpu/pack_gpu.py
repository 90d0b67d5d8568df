"""Packs the compiler and the scripts in pack/ into one file, for a machine that has a GPU."""

import datetime
import json
import lzma
import platform
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path

from benchmarks.commands import CheckError, output_of
from benchmarks.record import describe_commit

ROOT = Path(__file__).resolve().parents[2]
NAME = "modelc-gpu.pyz"
LARGEST_BYTES = 60_000_000
XZ_PRESET = 9
KEPT = ["bin/modelc", "lib/libmodelc_simulator.so", "lib/modelc/deps/*"]
LICENSES = ["share/doc/modelc/LICENSE", "share/doc/modelc/licenses/**/*"]
# Only `--backend dnnl` needs these.
DROPPED = ("libdnnl.", "libgomp.")


def slim(installed: Path, folder: Path) -> None:
    """Copies what compiling and simulating need, without symbols."""
    if not all(any(installed.glob(pattern)) for pattern in KEPT):
        raise CheckError(f"{installed} is not an installed modelc; `tools/dev install` makes one")
    for file in (file for pattern in KEPT + LICENSES for file in installed.glob(pattern)):
        if file.is_dir() or file.name.startswith(DROPPED):
            continue
        copy = folder / file.relative_to(installed)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with file.open("rb") as stream:
            is_binary = stream.read(4) == b"\x7fELF"
        if is_binary:
            output_of("strip", file, "-o", copy)
        else:
            shutil.copy(file, copy)
    output_of(folder / "bin/modelc", "--version")


def compress(folder: Path, archive: Path) -> None:
    # The branch filter makes calls of one function look alike.
    filters = [{"id": lzma.FILTER_X86}] * (platform.machine() == "x86_64")
    filters.append({"id": lzma.FILTER_LZMA2, "preset": XZ_PRESET})
    with (
        lzma.open(archive, "wb", filters=filters) as stream,
        tarfile.open(fileobj=stream, mode="w|") as tar,
    ):
        for child in sorted(folder.iterdir()):
            tar.add(child, child.name)


def write_pack(installed: Path, commit: str, file: Path) -> None:
    """A zip file that Python can run. The scripts keep their places in the repository."""
    origin = {"commit": commit, "packed": datetime.datetime.now(datetime.UTC).isoformat()}
    with tempfile.TemporaryDirectory(prefix="modelc-pack-") as temporary:
        compiler, archive = Path(temporary, "compiler"), Path(temporary, "compiler.tar.xz")
        slim(installed, compiler)
        compress(compiler, archive)
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as pack:
            pack.write(ROOT / "benchmarks/gpu/pack/launcher.py", "__main__.py")
            pack.write(archive, archive.name, zipfile.ZIP_STORED)
            pack.writestr("benchmarks/gpu/pack/origin.json", json.dumps(origin))
            for folder in ("benchmarks", "tools/python/modelc"):
                for script in sorted((ROOT / folder).rglob("*.py")):
                    pack.write(script, script.relative_to(ROOT))


def run(modelc: Path | None, destination: Path) -> Path:
    """`modelc` is the program of an installation. Without one, this checkout is installed."""
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination) as temporary:
        installed, file = Path(temporary, "installed"), Path(temporary, NAME)
        commit = describe_commit()
        if modelc:
            installed = modelc.resolve().parents[1]
            commit += " (of the scripts; `--modelc` named the compiler)"
        else:
            output_of(ROOT / "tools/dev", "install", installed)
        write_pack(installed, commit, file)
        if (size := file.stat().st_size) > LARGEST_BYTES:
            limit = f"{LARGEST_BYTES / 1e6:g} MB"
            raise CheckError(f"the pack would take {size / 1e6:.1f} MB, and may take {limit}")
        return file.replace(destination / NAME)
