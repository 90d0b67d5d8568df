"""Runs the parts of the generation benchmark that were asked for."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.commands import CheckError
from benchmarks.generation import billion, logits, sizes, speed
from benchmarks.generation.families import FAMILIES
from benchmarks.generation.files import Files, default_folder
from benchmarks.generation.rounds import Timing

# Prints its tables and returns whether they passed, given a folder for its files.
Part = Callable[[Path], bool]


def run_part(name: str, part: Part) -> bool:
    print(f"\n## {name}\n", flush=True)
    try:
        with tempfile.TemporaryDirectory(prefix="modelc-benchmark-") as folder:
            return part(Path(folder))
    except CheckError as error:
        print("FAILED", flush=True)
        print(f"error: {name}: {error}", file=sys.stderr)
        return False


def run(modelc: Path, suite: Path | None, names: list[str], timing: Timing) -> bool:
    """A name is a part's, or one family's."""
    files = Files((suite or default_folder()).absolute() / "generation")
    families = [name for name in names if name in FAMILIES]
    parts: dict[str, Part] = {
        "smollm2": lambda folder: speed.run(modelc, files, timing, folder),
        "logits": lambda _: logits.check_smollm2(modelc, files),
        "families": lambda _: logits.check_families(modelc, files, families or list(FAMILIES)),
        "sizes": lambda _: sizes.run(modelc, files),
        "1b": lambda folder: billion.run(modelc, files, timing, folder),
    }
    known = [*parts, *FAMILIES]
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"error: --generate has no '{unknown[0]}'; it has {', '.join(known)}")
    chosen = dict.fromkeys("families" if name in FAMILIES else name for name in names) or parts
    results = [run_part(name, parts[name]) for name in chosen]
    return all(results)
