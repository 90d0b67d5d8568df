"""The generation benchmark's models on disk."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.models import suite

HERE = Path(__file__).parent
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PRECISIONS = ["fp32", "int4"]
# What decides the files' contents.
SOURCES = ["billion_weights.py", "export.py", "families.py", "gguf_file.py", "random_models.py"]
SOURCES += ["run_builder.py", "../environment.yml", "../models/exporters.yml"]


@dataclass(frozen=True)
class Files:
    folder: Path

    def model(self, name: str) -> suite.Model:
        """Exports it first, if need be."""
        return self.models([name])[0]

    def models(self, names: list[str]) -> list[suite.Model]:
        suite.export(str(HERE / "export.py"), self.folder, names)
        return [suite.Model(self.folder / name) for name in names]


def default_folder() -> Path:
    """A folder in the cache that changes whenever the export would."""
    recipe = b"".join((HERE / name).read_bytes() for name in SOURCES)
    return Path(os.environ["MODELC_CACHE"], "suites", hashlib.sha256(recipe).hexdigest()[:12])


def decoder_config(folder: Path) -> dict[str, Any]:
    """The sizes that the builder wrote beside its model. Empty for another exporter's."""
    file = folder / "genai_config.json"
    return json.loads(file.read_text())["model"]["decoder"] if file.exists() else {}
