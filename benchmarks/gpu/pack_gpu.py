"""Packs libraries, expected outputs and the scripts in pack/, for a machine that has a GPU."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from benchmarks.commands import output_of
from benchmarks.gpu.kernel_families import FAMILIES, LIMITS, Family
from benchmarks.models.suite import Model

HERE = Path(__file__).parent
LARGEST_PART = 60_000_000
# The suite's other models have too many weights for a part.
NETWORKS = ["resnet18", "resnet50", "mobilenet_v2", "efficientnet_b0", "minilm_l6"]
NETWORKS += ["minilm_l6_dynamic", "whisper_tiny_encoder", "lstm", "mlp"]


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def compile_case(modelc: Path, model: Path, case: Path, precision: str, *options: str) -> None:
    options += ("--target=cuda", f"--precision={precision}", "--werror")
    output_of(modelc, "compile", model, "-o", case / "model.so", *options)
    for unused in ("model.h", "model.graph.json"):
        (case / unused).unlink()


def describe_case(case: Path, name: str, precision: str, **facts: object) -> Path:
    facts |= {"name": name, "precision": precision, "limit": LIMITS[precision]}
    (case / "case.json").write_text(json.dumps(facts))
    return case


def seeded(port: onnx.ValueInfoProto, size: int, random: np.random.Generator) -> onnx.TensorProto:
    tensor = port.type.tensor_type
    shape = [axis.dim_value or size for axis in tensor.shape.dim]
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    values = random.uniform(-1, 1, shape) if dtype.kind == "f" else random.integers(0, 100, shape)
    return onnx.numpy_helper.from_array(values.astype(dtype), port.name)


def family_cases(modelc: Path, name: str, family: Family, staging: Path) -> Iterator[Path]:
    """The expected outputs are the interpreter's."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 20]> g {family.graph}')
    random, file, data = np.random.default_rng(0), staging / f"{name}.onnx", staging / name
    weights = [port for port in model.graph.input if port.name.startswith("w")]
    model.graph.initializer.extend(seeded(port, 0, random) for port in weights)
    onnx.save(model, file)
    for index, size in enumerate(family.sizes):
        folder = data / f"data_{index}"
        folder.mkdir(parents=True)
        inputs = []
        for number, port in enumerate(port for port in model.graph.input if port not in weights):
            np.save(
                folder / f"input_{number}.npy",
                onnx.numpy_helper.to_array(seeded(port, size, random)),
            )
            inputs.append(f"--input={port.name}={folder}/input_{number}.npy")
        output_of(modelc, "run", file, *inputs, "--output-dir", folder)
    for precision in family.precisions:
        case = shutil.copytree(data, staging / f"{name}-{precision}")
        compile_case(modelc, file, case, precision, *family.options)
        yield describe_case(
            case, name, precision, is_family=True, bandwidth_rows=family.bandwidth_rows
        )


def network_case(modelc: Path, model: Model, staging: Path) -> Path:
    case = staging / f"{model.name}-fp16"
    compile_case(modelc, model.onnx_file, case, "fp16")
    for index, data in enumerate(model.data_sets):
        (case / f"data_{index}").mkdir()
        for file in data.glob("*.pb"):
            np.save(
                case / f"data_{index}" / file.stem,
                onnx.numpy_helper.to_array(onnx.load_tensor(file)),
            )
    return describe_case(case, model.name, "fp16", is_family=False, bandwidth_rows=0)


def new_part(destination: Path, number: int) -> Path:
    part, junk = destination / f"part_{number}", shutil.ignore_patterns("__pycache__")
    shutil.copytree(HERE / "pack", part, ignore=junk)
    shutil.copytree(HERE.parents[1] / "tools/python/modelc", part / "modelc", ignore=junk)
    return part


def run(modelc: Path, families: list[str], networks: list[Model], destination: Path) -> bool:
    if destination.exists() and any(destination.iterdir()):
        sys.exit(f"error: {destination} is not empty")
    parts = [new_part(destination, 1)]
    room = LARGEST_PART - size_of(parts[0])
    with tempfile.TemporaryDirectory(prefix="modelc-pack-") as folder:
        staging = Path(folder)
        cases = [
            case
            for name in families
            for case in family_cases(modelc, name, FAMILIES[name], staging)
        ]
        for case in cases + [network_case(modelc, model, staging) for model in networks]:
            if size_of(case) >= room:
                sys.exit(
                    f"error: {case.name} takes {size_of(case) / 1e6:.0f} MB, more than a part holds"
                )
            if all(size_of(part) + size_of(case) >= LARGEST_PART for part in parts):
                parts.append(new_part(destination, len(parts) + 1))
            part = next(part for part in parts if size_of(part) + size_of(case) < LARGEST_PART)
            shutil.move(case, part / "cases" / case.name)
    for part in parts:
        print(f"{part}: {len(list(part.glob('cases/*')))} cases, {size_of(part) / 1e6:.1f} MB")
    print(f"On the GPU's machine, run: python {destination.name}/part_1/check.py")
    return True
