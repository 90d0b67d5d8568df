"""Times 100 trees beside ONNX Runtime, lleaves and TL2cgen, and the compiler on 5,000.
With --check, it instead checks that converted models give ONNX Runtime's labels and scores."""

import argparse
import hashlib
import os
import sys
from contextlib import nullcontext
from pathlib import Path

from benchmarks.commands import CheckError, output_of
from benchmarks.generation.rounds import Timing
from benchmarks.main import build_modelc, command_of, positive
from benchmarks.models.suite import Model
from benchmarks.record import recording
from benchmarks.report import describe_machine
from benchmarks.tables import check, speed

HERE = Path(__file__).parent
# What decides the models' files.
SOURCES = ["*_models.py", "converted.py", "data.py", "export.py", "environment.yml"]
OTHER_PEERS = ["lleaves", "tl2cgen"]
TIMED, LARGE = "speed-*", "large"
CONVERTED = ["pipeline-*", "sklearn-*", "lightgbm-*", "xgboost-*"]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="benchmarks/tables/run", description=__doc__)
    add = parser.add_argument
    add("--check", action="store_true", help="check the converted models instead")
    add("--target", choices=["cpu", "cuda"], default="cpu", help="cuda needs --check")
    add("--models", nargs="+", default=[], metavar="GLOB", help="default: all")
    add("--peers", nargs="*", choices=OTHER_PEERS, default=OTHER_PEERS, help="besides ONNX Runtime")
    add("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    add("--rounds", type=positive, default=5, help="default: 5")
    add("--seconds", type=float, default=1, help="measuring time per process; default: 1")
    add("--record", action="store_true", help="also write the results to benchmarks/results")
    add("--suite", type=Path, metavar="DIR", help="where the models are, or should go")
    add("--modelc", type=Path, metavar="FILE", help="default: build and use build/bin/modelc")
    return parser


def default_folder() -> Path:
    """A folder in the cache that changes whenever the models would."""
    recipe = b"".join(file.read_bytes() for name in SOURCES for file in sorted(HERE.glob(name)))
    return Path(os.environ["MODELC_CACHE"], "suites", hashlib.sha256(recipe).hexdigest()[:12])


def load(folder: Path, patterns: list[str]) -> list[Model]:
    """Fits the models in another process, whose memory and thread pools end with it."""
    names = output_of(sys.executable, "-P", HERE / "export.py", folder, *patterns).split()
    return [Model(folder / name) for name in names]


def measure(modelc: Path, models: list[Model], options: argparse.Namespace) -> bool:
    large = [model for model in models if model.name == LARGE]
    others = [model for model in models if model.name != LARGE]
    passed = True
    if others and options.check:
        passed = check.run_matches(modelc, others, options.target)
    elif others:
        timing = Timing(options.threads, options.rounds, options.seconds)
        passed = speed.run(modelc, others, options.peers, timing)
    if large:
        print("\n### Compile time\n")
        passed &= check.run_costs(modelc, large, options.target)
    return passed


def main() -> bool:
    parser = make_parser()
    options = parser.parse_args()
    if options.target != "cpu" and not options.check:
        parser.error("only the CPU target is timed; --target cuda needs --check")
    modelc = options.modelc.resolve() if options.modelc else build_modelc()
    patterns = options.models or (CONVERTED if options.check else [TIMED, LARGE])
    try:
        version = output_of(modelc, "--version").strip().splitlines()[0].removeprefix("modelc ")
        models = load(options.suite or default_folder(), patterns)
    except (OSError, CheckError) as error:
        sys.exit(f"error: {error}")
    untimed = [m.name for m in models if m.name != LARGE and not m.folder.match(TIMED)]
    if untimed and not options.check:
        parser.error(f"{untimed[0]} is not timed; it needs --check")

    print(f"modelc {version} on {describe_machine()}.")
    kind = f"tables-{options.target}-check" if options.check else "tables"
    record = recording(kind, command_of(parser, options), built_here=not options.modelc)
    with record if options.record else nullcontext():
        return measure(modelc, models, options)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
