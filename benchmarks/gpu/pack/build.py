"""Makes a case's model and library, unless an earlier job has."""

import importlib.util
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks.commands import CheckError
from benchmarks.gpu.kernel_families import FAMILIES
from benchmarks.gpu.pack.cases import Case, Workplace, is_decoder, is_products
from benchmarks.gpu.pack.data_sets import read_facts
from benchmarks.gpu.pack.jobs import Job, SkipError
from benchmarks.gpu.pack.turns import locked


def fill_once(folder: Path, fill: Callable[[Path], object]) -> None:
    """By rename, so that a folder which exists is complete."""
    with locked(folder.with_suffix(".lock")):
        if not folder.exists():
            staging = folder.with_suffix(".partial")
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            fill(staging)
            staging.rename(folder)


def write_model(name: str, place: Workplace, folder: Path) -> None:
    """Imports only what this model needs."""
    if name in FAMILIES:
        from benchmarks.gpu.pack import family_models

        family_models.make(FAMILIES[name], place.modelc, folder)
    elif is_decoder(name):
        from benchmarks.gpu.pack import decoder_models

        decoder_models.make(name, folder)
    elif is_products(name):
        from benchmarks.gpu.pack import product_models

        product_models.make(name, folder)
    elif name.endswith("_qdq"):
        from benchmarks.gpu.pack import quantized_models

        quantized_models.make(need_model(name.removesuffix("_qdq"), place), folder)
    else:
        from benchmarks.gpu.pack import network_models

        network_models.make(name, folder)


def need_model(name: str, place: Workplace) -> Path:
    """Made in another process, so that this one keeps neither PyTorch nor its memory."""
    if name.endswith("_qdq") and not importlib.util.find_spec("onnxruntime"):
        raise SkipError("quantizing needs ONNX Runtime")

    def fill(folder: Path) -> None:
        command = Job("make", Case(name, ""), str(folder)).command(place)
        if status := subprocess.run(command, check=False).returncode:
            raise CheckError(f"making the model ended with status {status}")

    fill_once(place.model_folder(name), fill)
    return place.model_folder(name)


def options_of(case: Case, place: Workplace) -> list[str]:
    options = [*read_facts(place.model_folder(case.model)).get("options", [])]
    options.append(f"--precision={case.precision}")
    if case.variant != "cpu":
        options += ["--target=cuda", f"--cuda-arch={place.architecture}", "--no-fallback"]
    if case.variant == "tuned":
        if not place.tuning_file(case).exists():
            raise SkipError("there is no tuning file on this machine")
        options.append(f"--tuning={place.tuning_file(case)}")
    return options + ["--dependent-launch"] * (case.variant == "dependent")


def run_modelc(place: Workplace, *arguments: object, inherited: Sequence[int] = ()) -> str:
    """The command goes to the log, and only its messages to the report."""
    command = [str(word) for word in (place.modelc, *arguments)]
    print(shlex.join(command))
    run = subprocess.run(command, capture_output=True, text=True, check=False, pass_fds=inherited)
    print(run.stderr, end="")
    if run.returncode != 0:
        raise CheckError(f"modelc {arguments[0]} exited with {run.returncode}\n{run.stderr}")
    return run.stdout


def need_library(case: Case, place: Workplace) -> Path:
    model, library = need_model(case.model, place) / "model.onnx", place.library(case)
    compile_to = partial(run_modelc, place, "compile", model, *options_of(case, place), "-o")
    fill_once(library.parent, lambda folder: compile_to(folder / library.name))
    return library
