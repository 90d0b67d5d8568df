"""Times the server under load, with modelc and with ONNX Runtime inside it, in alternating rounds.
It exits with 1 if any answer is wrong."""

import argparse
import asyncio
import contextlib
import socket
import sys
import threading
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median

import numpy as np
from modelc.serve import cluster
from modelc.serve.settings import Settings
from modelc.workers.shipping import ship

from benchmarks.commands import CheckError, output_of
from benchmarks.main import build_modelc, command_of, positive
from benchmarks.record import recording
from benchmarks.report import Row, print_table
from benchmarks.serving.clients import Round, apply_load
from benchmarks.serving.networks import WIDTHS, write_network
from benchmarks.serving.peer import OnnxRuntimeModel
from benchmarks.serving.replicas import replicas_of, wait_for_replicas

HOST = "127.0.0.1"
ENGINES = {"modelc": "modelc", "onnxruntime": "ORT"}
UNITS = ("req/s", "p50 ms", "p99 ms", "lost")
COLUMNS = [f"{label} {unit}" for label in ENGINES.values() for unit in UNITS]
COLUMNS.append("Throughput ratio (range)")
# Enough that the requests in flight all differ, so an answer to the wrong client is a wrong one.
ROWS = 1024
# Long enough for each replica's first batches, which it runs twice.
WARM_UP_SECONDS = 3


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="benchmarks/serving/run", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=WIDTHS, default=list(WIDTHS))
    for name, default in {
        "clients": 32,
        "replicas": 2,
        "threads": 1,
        "max-batch-size": 16,
        "rounds": 5,
        "seconds": 6,
    }.items():
        add(f"--{name}", type=positive, default=default, metavar="N", help=f"default: {default}")
    add("--record", action="store_true", help="also write the results to benchmarks/results")
    add("--modelc", type=Path, metavar="FILE", help="default: build and use build/bin/modelc")
    return parser


def cells_of(rounds: dict[str, list[Round]]) -> list[str]:
    cells = []
    for taken in rounds.values():
        cells += [
            f"{median(each.requests_per_second for each in taken):.0f}",
            f"{median(each.median_ms for each in taken):.1f}",
            f"{median(each.p99_ms for each in taken):.1f}",
            str(sum(each.lost for each in taken)),
        ]
    pairs = zip(*rounds.values(), strict=True)
    ratios = [ours.requests_per_second / theirs.requests_per_second for ours, theirs in pairs]
    return [*cells, f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"]


def measure(
    name: str, kills: bool, port: int, options: argparse.Namespace, folder: Path
) -> list[str]:
    # It imports Ray, which must be configured first.
    from modelc.serve.app import application

    source, library = folder / f"{name}.onnx", folder / f"{name}.so"
    write_network(name, source)
    output_of(options.modelc, "compile", source, "-o", library)
    x = np.random.default_rng(1).normal(size=(ROWS, WIDTHS[name][0])).astype("float32")
    expected = OnnxRuntimeModel(source, 1).run({"x": x})["y"]

    def load_for(engine: str, seconds: float) -> Round:
        url = f"{HOST}:{port}/{engine}"
        return asyncio.run(apply_load(url, name, x, expected, options.clients, seconds))

    def one_round(engine: str) -> Round:
        if kills:
            threading.Timer(options.seconds / 2, replicas_of(engine)[0].kill).start()
        taken = load_for(engine, options.seconds)
        if taken.lost > options.clients * kills:
            raise CheckError(f"{engine} lost {taken.lost} requests in one round")
        wait_for_replicas(engine, options.replicas)
        return taken

    shipment = ship(library)
    loaders = {"modelc": shipment.load, "onnxruntime": partial(OnnxRuntimeModel, source)}
    sizes = {key: getattr(options, key) for key in ("replicas", "threads", "max_batch_size")}
    rounds: dict[str, list[Round]] = {engine: [] for engine in ENGINES}
    # Ray reports a killed replica on stdout, where the table is.
    with contextlib.redirect_stdout(sys.stderr), contextlib.ExitStack() as applications:
        for engine, load in loaders.items():
            app = application(load, shipment.interface, Settings(library, **sizes))
            applications.enter_context(cluster.deployed(app, engine, f"/{engine}"))
            load_for(engine, WARM_UP_SECONDS)
        for number in range(options.rounds):
            for engine in reversed(ENGINES) if number % 2 else ENGINES:
                rounds[engine].append(one_round(engine))
    return cells_of(rounds)


def main() -> None:
    parser = make_parser()
    options = parser.parse_args()
    record = recording("serving", command_of(parser, options), built_here=not options.modelc)
    options.modelc = options.modelc.resolve() if options.modelc else build_modelc()
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    cluster.start_local_ray(len(ENGINES) * options.replicas * options.threads)
    rows: dict[str, Row] = {
        name + ", a replica killed" * kills: partial(measure, name, kills, port, options)
        for name in options.models
        for kills in (False, True)
    }
    with cluster.listening(HOST, port), record if options.record else contextlib.nullcontext():
        print(
            f"{options.clients} clients and {options.replicas} replicas, on Ray {version('ray')}. "
            f"Against ORT {version('onnxruntime')}; medians of {options.rounds} alternating rounds "
            f"of {options.seconds} s.\n"
        )
        passed = print_table(COLUMNS, rows)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
