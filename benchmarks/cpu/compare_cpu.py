"""Times the CPU target against ONNX Runtime and OpenVINO."""

import json
import statistics
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.check_models import checked_errors
from benchmarks.commands import CheckError, Library, compile_model, output_of
from benchmarks.cpu import chart
from benchmarks.gpu.kernel_families import LIMITS
from benchmarks.models.case import Case
from benchmarks.models.distance import distance
from benchmarks.models.reference import read_tensors
from benchmarks.models.suite import Model
from benchmarks.report import Row, memory_cells, print_header, print_row, print_table

LABELS = {"modelc": "modelc", "onnxruntime": "ORT", "openvino": "OpenVINO"}
NETWORKS = {"resnet18", "resnet50", "mobilenet_v2", "efficientnet_b0", "vit_b_16", "minilm_l6"}
NETWORKS |= {"bert_base", "distilgpt2", "whisper_tiny_encoder"}


@dataclass(frozen=True)
class Timing:
    peers: list[str]
    threads: list[int]
    rounds: int
    seconds: float
    precision: str = "fp32"


@dataclass(frozen=True)
class Sample:
    """Of one process."""

    median_ms: float
    first_result_ms: float
    peak_mb: float
    error: float
    is_right: bool


def take_sample(library: Library, engine: str, threads: int, timing: Timing) -> Sample:
    model, folder = library.model, library.path.parent
    np.savez(folder / "inputs.npz", allow_pickle=False, **read_tensors(model.timed_data, "input"))
    files = [
        library.path if engine == "modelc" else model.onnx_file,
        folder / "inputs.npz",
        folder / "outputs.npz",
    ]
    start = time.monotonic()
    script = Path(__file__).with_name("time_engine.py")
    printed = output_of(
        sys.executable, script, engine, *files, threads, timing.seconds, timing.precision
    )
    median_ms, first_result, peak_mb = json.loads(printed)

    expected = list(read_tensors(model.timed_data, "output").values())
    case = Case.load(model.folder)
    error = distance(case, list(np.load(folder / "outputs.npz").values()), expected)
    is_right = error <= (case.limit if timing.precision == "fp32" else LIMITS[timing.precision])
    if engine == "modelc" and not is_right:
        raise CheckError(f"{engine} has an error of {error:.1e} at {threads} threads")
    return Sample(median_ms, 1000 * (first_result - start), peak_mb, error, is_right)


class Comparison:
    def __init__(self, modelc: Path, timing: Timing) -> None:
        self.modelc = modelc
        self.timing = timing
        # By peer and thread count, and then by network.
        self.speed_ups: dict[str, dict[str, float]] = defaultdict(dict)
        self.costs: list[list[str]] = []

    def take_rounds(self, library: Library, threads: int) -> dict[str, list[Sample]]:
        engines = ["modelc", *self.timing.peers]
        samples: dict[str, list[Sample]] = {engine: [] for engine in engines}
        for _ in range(self.timing.rounds):
            for engine in engines:
                samples[engine].append(take_sample(library, engine, threads, self.timing))
            engines.reverse()
        return samples

    def measure(self, name: str, model: Model, folder: Path) -> list[str]:
        precision = self.timing.precision
        library = compile_model(self.modelc, model, folder, f"--precision={precision}")
        if precision == "fp32":
            checked_errors(library, [])
        cells = []
        for threads in self.timing.threads:
            samples = self.take_rounds(library, threads)
            cells.append(f"{statistics.median(s.median_ms for s in samples['modelc']):.4g}")
            for peer in self.timing.peers:
                # A ratio within a round cancels slow drift in the machine's speed.
                pairs = zip(samples[peer], samples["modelc"], strict=True)
                ratios = [theirs.median_ms / ours.median_ms for theirs, ours in pairs]
                cells.append(
                    f"**{statistics.median(ratios):.2f}** ({min(ratios):.2f}-{max(ratios):.2f})"
                )
                if not all(sample.is_right for sample in samples[peer]):
                    cells[-1] += ", its results are off"
                if name in NETWORKS or model.folder.parents[1].name in {"vision", "int8"}:
                    series = f"Over {LABELS[peer]} /{threads}"
                    self.speed_ups[series][name] = statistics.median(ratios)
        starts = [statistics.median(s.first_result_ms for s in own) for own in samples.values()]
        peaks = [max(s.peak_mb for s in own) for own in samples.values()]
        self.costs.append(
            [
                name,
                " / ".join(f"{max(s.error for s in own):.1e}" for own in samples.values()),
                *(" / ".join(f"{x:,.0f}" for x in row) for row in (starts, peaks)),
                f"{library.cost.seconds:.1f}",
                f"{library.cost.peak_bytes / 1e6:,.0f}",
                f"{model.weights_mb:,.0f}",
                *memory_cells(library.graph["memory"]),
            ]
        )
        return cells

    def print_summary(self) -> None:
        print()
        for series, by_model in self.speed_ups.items():
            ratios = by_model.values()
            print(
                f"- {series}, on {len(ratios)} networks: geometric mean "
                f"{statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}."
            )
        engines = " / ".join(LABELS[engine] for engine in ["modelc", *self.timing.peers])
        print(
            f"\nErrors, start and memory are of {engines}, at {self.timing.threads[-1]} threads.\n"
        )
        print_header(
            [
                "Error",
                "Start to first result, ms",
                "Peak MB",
                "Compile s",
                "Compile MB",
                "Model MB",
                "Workspace bytes",
                "Over lower bound",
            ]
        )
        for cells in self.costs:
            print_row(cells)


def run(modelc: Path, models: dict[str, Model], timing: Timing, pictures: list[Path]) -> bool:
    peers = " and ".join(f"{LABELS[peer]} {version(peer)}" for peer in timing.peers)
    print(
        f"Against {peers}; medians of {timing.rounds} alternating rounds of {timing.seconds:g} s.\n"
        "A speed-up is the peer's time over modelc's, with its range over the rounds.\n"
        "`/N` is at N threads.\n"
    )
    headings = ["ms", *(f"Over {LABELS[peer]}" for peer in timing.peers)]
    columns = [f"{heading} /{n}" for n in timing.threads for heading in headings]
    comparison = Comparison(modelc, timing)
    rows: dict[str, Row] = {
        name: partial(comparison.measure, name, model) for name, model in models.items()
    }
    passed = print_table(columns, rows)
    comparison.print_summary()
    for picture in pictures if comparison.speed_ups else []:
        chart.draw(comparison.speed_ups, picture)
    return passed
