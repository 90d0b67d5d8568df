"""Times SmolLM2 beside ONNX Runtime and llama.cpp."""

from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.commands import compile_model
from benchmarks.generation import llama_build
from benchmarks.generation.feeds import GENERATING, passage_tokens
from benchmarks.generation.files import Files
from benchmarks.generation.rounds import (
    Entrant,
    Race,
    Rounds,
    Timing,
    describe_bandwidth,
    streamed_bytes,
)
from benchmarks.models.suite import Model
from benchmarks.report import LimitError, Row, print_header, print_row, print_table

LENGTHS = [16, 1000]
PHASES = {
    "after 16": "After 16 tokens",
    "after 1000": "After 1,000",
    "prompt 1000": "Prompt of 1,000",
}
DECODING = ["after 16", "after 1000"]

INT4, QDQ, FP32 = "modelc, int4", "modelc, int4 as QDQ", "modelc, fp32 from Optimum"
ORT_INT4, ORT_FP32 = "ORT, int4", "ORT, fp32"
LLAMA, LLAMA_FLASH = "llama.cpp, Q4_0", "llama.cpp, Q4_0, flash attention"
LIBRARIES = {INT4: "smollm2_int4", QDQ: "smollm2_qdq", FP32: "smollm2_optimum"}


@dataclass(frozen=True)
class Target:
    ours: str
    # In each phase the fastest of them counts.
    peers: list[str]
    least: float
    phases: list[str]


TARGETS = {
    "int4 over ORT": Target(INT4, [ORT_INT4], 1.3, list(PHASES)),
    "int4 over llama.cpp": Target(INT4, [LLAMA, LLAMA_FLASH], 1.1, DECODING),
    "fp32 over ORT": Target(FP32, [ORT_FP32], 1.1, list(PHASES)),
}


def peers(files: Files) -> dict[str, Entrant]:
    fp32, int4, q4_0 = files.models(["smollm2_fp32_pruned", "smollm2_int4_pruned", "smollm2_q4_0"])
    gguf, site = q4_0.folder / "model.gguf", llama_build.built_llama_cpp()
    return {
        ORT_FP32: Entrant("onnxruntime", fp32.onnx_file),
        ORT_INT4: Entrant("onnxruntime", int4.onnx_file),
        LLAMA: Entrant("llama.cpp", gguf, site),
        LLAMA_FLASH: Entrant("llama.cpp-flash", gguf, site),
    }


def print_rates(rounds: Rounds, weights_bytes: dict[str, float], model: Model) -> None:
    print_header([*PHASES.values(), *(f"Share of bandwidth after {n:,}" for n in LENGTHS)])
    for name in rounds.samples:
        rates = [f"{np.median(rounds.rates(name, phase)):,.0f}" for phase in PHASES]
        shares = [""] * len(LENGTHS)
        if read := weights_bytes.get(name):
            shares = [f"{np.median(rounds.shares(name, n, read, model)):.0%}" for n in LENGTHS]
        print_row([name, *rates, *shares])


def speed_ups(rounds: Rounds, target: Target, _: Path) -> list[str]:
    cells, missed = [], []
    for phase, heading in PHASES.items():
        theirs = max((rounds.rates(peer, phase) for peer in target.peers), key=np.median)
        # A ratio within a round cancels slow drift in the machine's speed.
        ratios = rounds.rates(target.ours, phase) / theirs
        cells.append(f"**{np.median(ratios):.2f}** ({ratios.min():.2f}-{ratios.max():.2f})")
        if phase in target.phases and np.median(ratios) < target.least:
            missed.append(heading.lower())
    cells.append(f"{target.least}" + (", decoding" if target.phases == DECODING else ""))
    if missed:
        raise LimitError(f"under {target.least}: {'; '.join(missed)}", [*cells, "NO"])
    return [*cells, "yes"]


def run(modelc: Path, files: Files, timing: Timing, folder: Path) -> bool:
    entrants, weights_bytes = peers(files), {}
    for name, file in LIBRARIES.items():
        library = compile_model(modelc, files.model(file), folder, *GENERATING)
        entrants[name] = Entrant("modelc", library.path)
        weights_bytes[name] = streamed_bytes(library)

    print(f"Against ORT {version('onnxruntime')} and llama-cpp-python {llama_build.VERSION}.")
    print(f"Tokens a second; medians of {timing.rounds} alternating rounds.")
    int4 = files.model("smollm2_int4")
    race, passed = Race(passage_tokens(int4.folder), LENGTHS, timing, folder), True
    for threads in timing.threads:
        rounds = race.take_rounds(entrants, threads)
        print(f"\nThreads: {threads}. Memory is read at {describe_bandwidth(rounds)}.\n")
        print_rates(rounds, weights_bytes, int4)
        print()
        rows: dict[str, Row] = {
            name: partial(speed_ups, rounds, target) for name, target in TARGETS.items()
        }
        passed &= print_table([*PHASES.values(), "Target", "Met"], rows)
    return passed
