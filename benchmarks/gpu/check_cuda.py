"""Checks the CUDA target's placement, its machine code and, under the simulator, its results."""

import re
from functools import partial
from pathlib import Path

from benchmarks.commands import CheckError, Library, compile_model, output_of
from benchmarks.gpu import gpu_kernels
from benchmarks.gpu.kernel_families import LIMITS
from benchmarks.models.suite import Model
from benchmarks.report import Row, print_table

SPLIT_MODEL = "resnet18"
SPLIT_PLACEMENT = "op:MaxPool=cpu"


def devices(library: Library) -> list[str]:
    return [partition["device"] for partition in library.graph["partitions"]]


def simulated_error(library: Library, folder: Path) -> float:
    """The worst over the data sets. The first one's accesses are traced."""
    options = [
        "--simulate",
        "--thread-order=reverse",
        f"--rel-l2={LIMITS[library.graph['precision']]}",
    ]
    printed = ""
    for index, data in enumerate(library.model.data_sets):
        tracing = [f"--access-report={folder / 'accesses.json'}"] if index == 0 else []
        printed += output_of(
            library.modelc, "verify", library.path, "--data", data, *options, *tracing
        )
    return max(map(float, re.findall(r"relative L2 error ([^,]+),", printed)))


def compile_whole(modelc: Path, model: Model, precision: str, folder: Path) -> Library:
    architectures = ",".join(gpu_kernels.ARCHITECTURES)
    options = (f"--precision={precision}", f"--cuda-arch={architectures}", f"--keep-temps={folder}")
    library = compile_model(modelc, model, folder, "--target=cuda", *options)
    if set(devices(library)) != {"cuda"}:
        raise CheckError(f"expected only cuda partitions, found {devices(library)}")
    return library


def compile_split(modelc: Path, model: Model, precision: str, folder: Path) -> Library:
    options = (f"--precision={precision}", "--place", SPLIT_PLACEMENT)
    library = compile_model(modelc, model, folder, "--target=cuda", *options)
    if [device == "cuda" for device in devices(library)] != [True, False, True]:
        raise CheckError(f"expected the CPU between two cuda partitions, found {devices(library)}")
    copies = library.graph["copies"]
    if not all(any(copy[end] == "cuda" for copy in copies) for end in ("from", "to")):
        raise CheckError(f"expected copies from and to the GPU, found {copies}")
    return library


def cells(
    modelc: Path, model: Model, is_split: bool, precisions: list[str], folder: Path
) -> list[str]:
    results = []
    for precision in precisions:
        library = (compile_split if is_split else compile_whole)(modelc, model, precision, folder)
        error = simulated_error(library, folder)
        files = (folder / "kernels.fatbin", folder / "accesses.json")
        if not is_split and (faults := set(gpu_kernels.faults_of(library, *files))):
            raise CheckError(f"in {precision}: {'; '.join(sorted(faults))}")
        results.append(
            f"{error:.1e}, {len(library.graph['kernels'])}, {library.cost.seconds:.0f} s"
        )
    return results


def run(modelc: Path, models: list[Model], precisions: list[str]) -> bool:
    print("CUDA target, checked under the simulator; nothing here is a GPU timing.")
    print("Each cell has the relative L2 error, the kernel calls, and the time to compile.\n")
    rows: dict[str, Row] = {}
    for model in models:
        rows[model.name] = partial(cells, modelc, model, False, precisions)
        if model.name == SPLIT_MODEL:
            name = f"{model.name}, `--place {SPLIT_PLACEMENT}`"
            rows[name] = partial(cells, modelc, model, True, precisions)
    return print_table(precisions, rows)
