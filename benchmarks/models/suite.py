"""The exported models on disk."""

import hashlib
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.models.case import Case

HERE = Path(__file__).parent
# What the checks' export scripts import or run.
CHECK_SOURCES = ["case.py", "export_command.py", "images.py", "reference.py", "seeded_weights.py"]
CHECK_SOURCES += ["torch_case.py"]
PUBLISHED_SOURCES = ["distance.py", "export_embedding_bag.py", "export_yolo.py", "exporters.yml"]
PUBLISHED_SOURCES += ["generation.py", "kokoro_cases.py", "merged_decoder.py"]
PUBLISHED_SOURCES += ["tolerance.py", "wrappers.py"]
PUBLISHED_SOURCES += sorted(file.name for file in HERE.glob("published_*.py"))
VISION_SOURCES = ["published_vision.py", "wrappers.py"]
# Beside a model: what else to tell `modelc compile`.
OPTIONS_FILE = "options.txt"


@dataclass(frozen=True)
class Model:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def onnx_file(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def options(self) -> list[str]:
        file = self.folder / OPTIONS_FILE
        return file.read_text().split() if file.exists() else []

    @property
    def timed_data(self) -> Path:
        """The first data set or, for a model that generates, the one with the longest cache."""
        return self.data_sets[-1 if Case.load(self.folder).expect == "generate" else 0]

    @property
    def weights_mb(self) -> float:
        return sum(file.stat().st_size for file in self.folder.glob("model.onnx*")) / 1e6

    @property
    def data_sets(self) -> list[Path]:
        found = {self.folder / "test_data_set_0", *self.folder.glob("test_data_set_*")}
        return sorted(found, key=lambda data: (len(data.name), data.name))


def default_folder(check: str | None) -> Path:
    """A folder in the cache that changes whenever the export would."""
    sources = [f"export_{check}.py", *CHECK_SOURCES] if check else ["export.py"]
    sources += PUBLISHED_SOURCES if check == "published" else []
    sources += VISION_SOURCES if check == "vision" else []
    sources += ["export.py", "published_vision.py"] if check == "int8" else []
    recipe = b"".join((HERE / name).read_bytes() for name in [*sources, "../environment.yml"])
    return Path(os.environ["MODELC_CACHE"], "suites", hashlib.sha256(recipe).hexdigest()[:12])


def export(script: str, folder: Path, names: list[str]) -> None:
    """Exports the named models, or all, unless the folder has them."""
    if not names or not all((folder / name).exists() for name in names):
        command = [sys.executable, str(HERE / script), str(folder), *names]
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
            sys.exit("error: cannot export the suite")


def load(folder: Path, names: list[str]) -> list[Model]:
    """The named models, or the whole suite."""
    export("export.py", folder, names)
    names = names or sorted(file.parent.name for file in folder.glob("*/model.onnx"))
    return [Model(folder / name) for name in names if not name.endswith(".partial")]


def load_cases(check: str, folder: Path, names: list[str]) -> list[Model]:
    """The cases in folder/CHECK/MODEL/VARIANT. A name is MODEL or MODEL/VARIANT."""
    folder = folder / check
    export(f"export_{check}.py", folder, [name.partition("/")[0] for name in names])
    cases = []
    for name in names or ["*"]:
        model, _, variant = name.partition("/")
        files = sorted(folder.glob(f"{model}/{variant or '*'}/case.json"))
        if not files:
            sys.exit(f"error: the check has no '{name}'")
        cases += [Model(file.parent) for file in files if file.parents[1].suffix != ".partial"]
    return cases
