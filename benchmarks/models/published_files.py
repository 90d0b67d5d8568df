"""Gets files that others made: from Hugging Face, or from another project's exporter."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub  # type: ignore[import-not-found]
import onnx

HERE = Path(__file__).parent


def download(repository: str, file: str, folder: Path) -> None:
    """Copies it to folder/model.onnx."""
    downloaded = huggingface_hub.hf_hub_download(repository, file)
    folder.mkdir()
    shutil.copyfile(downloaded, folder / "model.onnx")


def run_exporter(*arguments: str | Path) -> None:
    """Runs the Python of exporters.yml."""
    make = [HERE.parents[1] / "tools/setup/make_environment", HERE / "exporters.yml"]
    prefix = Path(subprocess.check_output(make, text=True).strip())
    variables = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run([prefix / "bin/python", *arguments], env=variables, check=True)


def operators(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from operators(attribute.g)


def require_operators(file: Path, wanted: set[str], unwanted: set[str]) -> None:
    """The tools silently skip what they do not recognize, which would leave nothing to check."""
    found = set(operators(onnx.load(file, load_external_data=False).graph))
    if wanted - found or unwanted & found:
        sys.exit(f"error: {file} lacks {sorted(wanted - found)} and has {sorted(unwanted & found)}")
