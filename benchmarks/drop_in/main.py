"""Runs Magika's and RapidOCR's own packages on ONNX Runtime, and after
`onnxruntime.InferenceSession = modelc.InferenceSession`. Compares their answers and their times."""

import argparse
import json
import statistics
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.commands import CheckError, output_of
from benchmarks.drop_in import files
from benchmarks.main import build_modelc, command_of, positive
from benchmarks.record import recording
from benchmarks.report import LimitError, Row, print_table

SCRIPT = Path(__file__).with_name("use_package.py")
PACKAGES = {"magika": files.for_magika, "rapidocr": files.for_rapidocr}
ENGINES = ["onnxruntime", "modelc"]
VERSIONS = """from importlib.metadata import version
print(", ".join(f"{name} {version(name)}" for name in ("magika", "rapidocr", "onnxruntime")))"""
TIMES = ["sessions", "first answer", "each file"]
# Scores are from 0 to 1. Magika's model magnifies rounding errors: on these files each engine's
# scores are up to 2e-3 from those computed in float64.
LARGEST_SCORE_ERRORS = {"magika": 1e-3, "rapidocr": 1e-4}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="benchmarks/drop_in/run", description=__doc__)
    add = parser.add_argument
    add("--packages", nargs="+", choices=PACKAGES, default=list(PACKAGES), help="default: all")
    add("--rounds", type=positive, default=5, help="default: 5")
    add("--seconds", type=float, default=2, help="measuring time per process; default: 2")
    add("--record", action="store_true", help="also write the results to benchmarks/results")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--modelc", type=Path, metavar="FILE", help="default: build and use build/bin/modelc")
    add("--installed", type=Path, metavar="DIR", help="an environment with the wheel and packages")
    return parser


def python_for(options: argparse.Namespace) -> list[object]:
    """The command that starts Python. More variables can go before its last word."""
    if options.installed:
        programs = options.installed.absolute() / "bin"
        return ["env", "-i", f"PATH={programs}", programs / "python"]
    modelc = options.modelc.resolve() if options.modelc else build_modelc()
    return ["env", f"MODELC_COMPILER={modelc}", sys.executable]


def score_error(answers: list[Any], expected: list[Any], inputs: list[Path], limit: float) -> float:
    errors = []
    for file, (found, scores), (wanted, usual) in zip(inputs, answers, expected, strict=True):
        if found != wanted:
            raise CheckError(f"{file.name} gives {found}, not {wanted}")
        errors += [abs(a - b) for a, b in zip(scores, usual, strict=True)]
        if not all(error <= limit for error in errors):
            raise CheckError(f"{file.name} has the scores {scores}, not {usual}")
    return float(max(errors))


def compare(
    package: str, python: list[object], options: argparse.Namespace, folder: Path
) -> list[str]:
    inputs = PACKAGES[package](folder)
    command = [*python[:-1], f"MODELC_CACHE={folder}", python[-1], "-P", SCRIPT, package]

    def use(engine: str) -> Any:
        return json.loads(output_of(*command, engine, options.seconds, *inputs).splitlines()[-1])

    # This is also when modelc compiles.
    expected, cold = map(use, ENGINES)
    runs: dict[str, list[Any]] = {engine: [] for engine in ENGINES}
    for number in range(options.rounds):
        for engine in reversed(ENGINES) if number % 2 else ENGINES:
            runs[engine].append(use(engine))
    error = max(
        score_error(run["answers"], expected["answers"], inputs, LARGEST_SCORE_ERRORS[package])
        for run in [cold, *runs["modelc"]]
    )

    def median_ms(engine: str, what: str) -> float:
        return 1000 * float(statistics.median(run["times"][what] for run in runs[engine]))

    cells = [str(len(inputs)), f"{error:.0e}", f"{cold['times']['sessions']:.1f}"]
    cells += [" / ".join(f"{median_ms(e, what):.1f}" for e in ENGINES) for what in TIMES]
    if median_ms("modelc", "sessions") > median_ms("onnxruntime", "sessions"):
        raise LimitError("a second start takes longer than ONNX Runtime's", cells)
    return cells


def main() -> bool:
    parser = make_parser()
    options = parser.parse_args()
    python = python_for(options)
    columns = ["Files", "Score error", "Compiling, s", *(f"{t.capitalize()}, ms" for t in TIMES)]
    rows: dict[str, Row] = {
        name: partial(compare, name, python, options) for name in options.packages
    }
    command = command_of(parser, options) + " --installed VENV" * bool(options.installed)
    record = recording("drop-in", command, built_here=not options.modelc)
    with record if options.record else nullcontext():
        print(output_of(*python, "-c", VERSIONS).strip() + ".")
        print(
            f"Each pair is ONNX Runtime / modelc; medians of {options.rounds} alternating rounds.\n"
        )
        return print_table(columns, rows)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
