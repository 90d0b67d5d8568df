"""The steps, most valuable first, and the jobs of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from benchmarks.gpu.kernel_families import FAMILIES
from benchmarks.gpu.pack.cases import Case, is_decoder, is_network, is_products
from benchmarks.gpu.pack.cpu_scaling import thread_counts
from benchmarks.gpu.pack.jobs import Job

# The jobs of a phase run side by side, and the next phase waits for them all.
Phases = list[list[Job]]
# The most used first.
PRECISIONS = ["fp16", "fp32", "tf32", "bf16"]
SCALED = ["resnet50", "bert_base", "mobilenet_v2", "whisper_tiny_encoder", "tiny_bert"]
TUNED = ["resnet50", "bert_base", "efficientnet_b0", "tiny_bert"]
FIRST_WITH_DEPENDENT_LAUNCH = 90


@dataclass(frozen=True)
class Selection:
    """What was asked for, and what the machine can do."""

    models: list[str]
    precisions: list[str]
    peers: list[str]
    architecture: str
    cores: int

    def cases(
        self, is_wanted: Callable[[str], bool], precisions: list[str] = PRECISIONS
    ) -> list[Case]:
        return [
            Case(model, precision)
            for precision in precisions
            for model in self.models
            if is_wanted(model) and precision in self.precisions_of(model)
        ]

    def main_cases(self, is_wanted: Callable[[str], bool]) -> list[Case]:
        """Each model in the most used of its precisions."""
        models = filter(is_wanted, self.models)
        return [Case(model, first) for model in models for first in self.precisions_of(model)[:1]]

    def precisions_of(self, model: str) -> list[str]:
        lacking = ["tf32", "bf16"] if self.capability < 80 else []
        wanted = set(precisions_for(model)).intersection(self.precisions).difference(lacking)
        return [name for name in PRECISIONS if name in wanted]

    @property
    def capability(self) -> int:
        return int(self.architecture.removeprefix("sm_"))


def is_family(model: str) -> bool:
    return model in FAMILIES


def precisions_for(model: str) -> Sequence[str]:
    if is_family(model):
        return FAMILIES[model].precisions
    if is_decoder(model) or is_products(model):
        return ["fp32" if model.endswith("_float32") else "fp16"]
    return ["fp16", "fp32"] if model.endswith("_qdq") else PRECISIONS


def has_peers(model: str) -> bool:
    return is_network(model) and not model.endswith(("_dynamic", "_qdq"))


def jobs(action: str, cases: list[Case], argument: str = "") -> list[Job]:
    return [Job(action, case, argument) for case in cases]


def check(chosen: Selection) -> Phases:
    return [jobs("check", chosen.cases(is_family) + chosen.cases(is_network))]


def sanitize(chosen: Selection) -> Phases:
    """The checks for races are too slow for a whole network."""
    families, networks = chosen.main_cases(is_family), chosen.main_cases(is_network)
    others = [case for case in chosen.cases(is_family, ["fp32"]) if case not in families]
    found = jobs("sanitize", families + networks + others, "memcheck")
    found += jobs("sanitize", families + others, "racecheck")
    return [found + jobs("sanitize", families, "synccheck")]


def time(chosen: Selection) -> Phases:
    networks, compared = chosen.main_cases(is_network), chosen.cases(has_peers, ["fp16"])
    others = [case for case in chosen.cases(is_network, ["fp32", "tf32"]) if case not in networks]
    pytorch, *slower = (jobs("compare", compared, peer) for peer in chosen.peers)
    rest = jobs("time", chosen.main_cases(is_family) + others)
    return [jobs("time", networks), pytorch, rest, *slower]


def decode(chosen: Selection) -> Phases:
    return [jobs("decode", chosen.cases(is_decoder))]


def dependent_launch(chosen: Selection) -> Phases:
    """The default is timed again, so that both meet the GPU in the same state."""
    if chosen.capability < FIRST_WITH_DEPENDENT_LAUNCH:
        return []
    kinds = (is_network, is_decoder, is_family)
    networks, decoders, families = (chosen.main_cases(kind) for kind in kinds)
    checked = [replace(case, variant="dependent") for case in decoders + networks + families]
    timed = [
        Job("decode" if case in decoders else "time", variant)
        for case in networks + decoders
        for variant in (case, replace(case, variant="dependent"))
    ]
    return [jobs("check", checked), timed]


def tune(chosen: Selection) -> Phases:
    networks = chosen.main_cases(TUNED.__contains__)
    timed = [variant for case in networks for variant in (case, replace(case, variant="tuned"))]
    products = chosen.cases(is_products)
    fit = [Job("fit", Case("tile_model", ""))] if products else []
    return [jobs("tune", products + networks), fit + jobs("time", timed)]


def cpu(chosen: Selection) -> Phases:
    cases = [Case(model, "fp32", "cpu") for model in chosen.models if model in SCALED]
    return [jobs("scale", cases, str(threads)) for threads in thread_counts(chosen.cores)]


STEPS: dict[str, Callable[[Selection], Phases]] = {
    "check": check,
    "sanitize": sanitize,
    "time": time,
    "decode": decode,
    "dependent-launch": dependent_launch,
    "tune": tune,
    "cpu": cpu,
}
