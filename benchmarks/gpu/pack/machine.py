"""What the machine has."""

import importlib.metadata
import importlib.util
import platform
import re
from typing import Any

from benchmarks.commands import CheckError, output_of
from benchmarks.gpu.pack.cases import Workplace
from benchmarks.gpu.pack.device import Device
from benchmarks.report import describe_machine

PACKAGES = ["torch", "torchvision", "transformers", "onnx", "onnxscript", "onnxruntime", "tensorrt"]
SIMULATED: dict[str, Any] = {
    "gpu": "none; the simulator",
    "architecture": "sm_90",
    "driver": "none",
}
# An H100's.
SIMULATED |= {"multiprocessors": 132, "megahertz": 1980}


def version_of(package: str) -> str:
    """A package such as onnxruntime may come under another name."""
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return str(getattr(importlib.import_module(package), "__version__", "of unknown version"))


def peers_among(packages: list[str], is_rehearsal: bool) -> list[str]:
    peers = ["pytorch"]
    if "onnxruntime" in packages:
        providers = importlib.import_module("onnxruntime").get_available_providers()
        peers += ["onnxruntime"] * (is_rehearsal or "CUDAExecutionProvider" in providers)
    return peers + ["tensorrt"] * ("tensorrt" in packages and not is_rehearsal)


def describe(place: Workplace) -> dict[str, Any]:
    try:
        gpu = SIMULATED if place.is_rehearsal else Device().describe()
    except (OSError, RuntimeError) as error:
        raise CheckError(f"no GPU can be used: {error}. --rehearse needs none") from error
    try:
        nvcc = re.findall(r"V(\d\S*)", output_of("nvcc", "--version"))[0]
    except OSError as error:
        raise CheckError("nvcc is neither on the PATH nor in CUDA_HOME") from error
    packages = [name for name in PACKAGES if importlib.util.find_spec(name)]
    software = [output_of(place.modelc, "--version").splitlines()[0], f"nvcc {nvcc}"]
    software.append(f"Python {platform.python_version()}")
    software += [f"{name} {version_of(name)}" for name in packages]
    peers = peers_among(packages, place.is_rehearsal)
    return gpu | {"cpu": describe_machine(), "software": software, "peers": peers}
