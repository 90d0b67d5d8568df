"""Compares modelc with its peers on the CPU, or checks its CUDA target, on the model suite.
With --check, it instead checks that the results on real models match ONNX Runtime's."""

import argparse
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks import check_models, scaling
from benchmarks.commands import CheckError, output_of
from benchmarks.cpu import compare_cpu, tuning_gain
from benchmarks.generation import parts as generation
from benchmarks.generation.rounds import Timing
from benchmarks.gpu import check_cuda, pack_gpu
from benchmarks.gpu.kernel_families import LIMITS
from benchmarks.models import suite
from benchmarks.record import recording
from benchmarks.report import describe_machine
from benchmarks.wasm import compare as wasm

PEERS = ["onnxruntime", "openvino"]
ROOT = Path(__file__).resolve().parents[1]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    add = parser.add_argument
    add(
        "--check",
        choices=["published", "torchvision", "vision", "int8"],
        help="check these instead",
    )
    add("--time", action="store_true", help="with --check, time the models as the suite's are")
    add("--bf16", action="store_true", help="time modelc and OpenVINO in bfloat16")
    add("--peers", nargs="+", choices=PEERS, default=PEERS, help="default: both")
    add("--scaling", action="store_true", help="time the compiler itself on large graphs")
    add("--generate", action="store_true", help="time and check text generation")
    add("--wasm", action="store_true", help="time and check WebAssembly modules under Node")
    add(
        "--tune",
        nargs="?",
        const=120,
        type=positive,
        metavar="SECONDS",
        help="measure what 'modelc tune' gains in this time; default: 120",
    )
    add("--target", choices=["cpu", "cuda"], default="cpu")
    add(
        "--precisions",
        nargs="+",
        choices=LIMITS,
        default=list(LIMITS),
        help="for cuda; default: all",
    )
    add("--pack", type=Path, metavar="DIR", help="pack the compiler for a machine with a GPU")
    add("--models", nargs="+", default=[], metavar="NAME", help="default: all")
    add("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    add("--rounds", type=positive, default=3, help="default: 3")
    add("--seconds", type=float, default=2, help="measuring time per process; default: 2")
    add("--chart", type=Path, metavar="FILE.svg", help="also draw the networks' speed-ups")
    add("--record", action="store_true", help="also write the results to benchmarks/results")
    add("--suite", type=Path, metavar="DIR", help="where the exported models are, or should go")
    add("--modelc", type=Path, metavar="FILE", help="default: build and use build/bin/modelc")
    return parser


def command_of(parser: argparse.ArgumentParser, options: argparse.Namespace) -> str:
    """The options that decide the results. Paths are left out, since they suit one machine."""
    words = [parser.prog]
    for name, value in vars(options).items():
        if name != "record" and value != parser.get_default(name) and not isinstance(value, Path):
            values = value if isinstance(value, list) else [] if value is True else [value]
            words += [f"--{name}", *(f"{x:g}" if isinstance(x, float) else str(x) for x in values)]
    return shlex.join(words)


def kind_of(options: argparse.Namespace) -> str:
    """Names the run's file in results/."""
    if options.scaling:
        return "scaling"
    if options.generate:
        return "generation"
    if options.wasm:
        return "wasm"
    if options.tune:
        return "tuning"
    words = [options.check, options.check and options.time and "timed"]
    words.append(options.bf16 and "bf16")
    words.append(options.target == "cuda" and "cuda-simulated")
    return "-".join(filter(None, words)) or "cpu"


def build_modelc() -> Path:
    if subprocess.run([ROOT / "tools/dev", "build", "modelc"], check=False).returncode != 0:
        sys.exit("error: cannot build modelc")
    return ROOT / "build/bin/modelc"


def pack(modelc: Path | None, destination: Path) -> bool:
    print("Packing the compiler takes a few minutes.", flush=True)
    try:
        file = pack_gpu.run(modelc, destination)
    except (OSError, CheckError) as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {file}, {file.stat().st_size / 1e6:.1f} MB.")
    print(f"On the GPU's machine, run: python {file.name}")
    return True


def measure(modelc: Path, options: argparse.Namespace, charts: list[Path]) -> bool:
    if options.scaling:
        return scaling.run(modelc, options.rounds)
    if options.generate:
        rounds = Timing(options.threads, options.rounds, options.seconds)
        return generation.run(modelc, options.suite, options.models, rounds)
    if options.wasm:
        turns = compare_cpu.Timing([], [1], options.rounds, options.seconds)
        return wasm.run(modelc, options.suite, options.models, turns)
    if options.tune:
        names = options.models or sorted(compare_cpu.NETWORKS)
        networks = suite.load(options.suite or suite.default_folder(None), names)
        # As long as a comparison's rounds would time two engines.
        seconds = 2 * options.rounds * options.seconds
        budget = tuning_gain.Budget(options.threads, options.tune, seconds)
        return tuning_gain.run(modelc, networks, budget)
    load = partial(suite.load_cases, options.check) if options.check else suite.load
    models = load(options.suite or suite.default_folder(options.check), options.models)
    if options.check and not options.time:
        has_budget = options.check == "published" and options.target == "cpu"
        return check_models.run(modelc, models, options.target, has_budget=has_budget)
    if options.target == "cuda":
        return check_cuda.run(modelc, models, options.precisions)
    precision = "bf16" if options.bf16 else "fp32"
    timing = compare_cpu.Timing(
        options.peers, options.threads, options.rounds, options.seconds, precision
    )
    named = {f"{m.folder.parent.name}/{m.name}" if options.check else m.name: m for m in models}
    return compare_cpu.run(modelc, named, timing, charts)


def main() -> bool:
    parser = make_parser()
    options = parser.parse_args()
    if options.pack and options.record:
        parser.error("--pack measures nothing, so there is nothing to --record")
    others = [options.check, options.scaling, options.pack, options.chart, options.target != "cpu"]
    if options.generate and any(others):
        parser.error("--generate takes no --check, --scaling, --pack, --chart or --target")
    if options.tune and (options.generate or any(others)):
        parser.error("--tune takes no --generate, --check, --scaling, --pack, --chart or --target")
    if options.wasm and (options.generate or options.tune or options.bf16 or any(others)):
        parser.error("--wasm takes only --models, --rounds, --seconds, --record and paths")
    if options.pack:
        if options.models or options.check or options.scaling:
            parser.error("--pack takes no --models, --check or --scaling; the pack has --models")
        return pack(options.modelc, options.pack)
    modelc = options.modelc.resolve() if options.modelc else build_modelc()
    try:
        version = output_of(modelc, "--version").strip().splitlines()[0].removeprefix("modelc ")
    except (OSError, CheckError) as error:
        sys.exit(f"error: {error}")

    print(f"modelc {version} on {describe_machine()}.")
    charts = [options.chart] if options.chart else []
    if not options.record:
        return measure(modelc, options, charts)
    command = command_of(parser, options)
    with recording(kind_of(options), command, built_here=not options.modelc) as chart:
        return measure(modelc, options, [*charts, chart])


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
