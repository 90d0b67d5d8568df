"""Runs onnxruntime-genai's model builder."""

import importlib.util
import runpy
import sys
import tempfile
from pathlib import Path
from unittest import mock

import transformers


def builder_folder() -> Path:
    """Found without importing the package, whose native part may not load beside PyTorch's."""
    package = importlib.util.find_spec("onnxruntime_genai")
    if not package or not package.origin:
        sys.exit("error: the environment lacks onnxruntime-genai")
    return Path(package.origin).with_name("models")


def teach_gemma3() -> None:
    """The builder looks for Gemma 3's rotary bases where transformers 4 kept them."""
    config = transformers.Gemma3TextConfig
    config.rope_theta = config.default_theta["global"]
    config.rope_local_base_freq = config.default_theta["local"]
    importlib.import_module("builders").Gemma3Model.make_rope_init = lambda *_: None


def build(source: str | Path, precision: str, folder: Path, *extra_options: str) -> None:
    """`source` is a name on Hugging Face, or a folder."""
    scripts = builder_folder()
    with tempfile.TemporaryDirectory(dir=folder) as downloads:
        words = ["builder.py", "-i" if isinstance(source, Path) else "-m", str(source)]
        words += ["-o", str(folder), "-p", precision, "-e", "cpu", "-c", downloads]
        words += ["--extra_options", "hf_token=false", *extra_options]
        with mock.patch.multiple(sys, argv=words, path=[str(scripts), *sys.path]):
            teach_gemma3()
            runpy.run_path(str(scripts / "builder.py"), run_name="__main__")
