"""What is expected of modelc for one file of a check. Stored beside the file, as case.json."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

FP32_LIMIT = 1e-4


@dataclass(frozen=True)
class Case:
    # "generate" also feeds the outputs back; "nothing" means that there is no file to give modelc.
    expect: Literal["match", "generate", "refusal", "nothing"] = "match"
    # Of each output's relative L2 error.
    limit: float = FP32_LIMIT
    # For the data set that matches best, where that must do better than the others.
    best_limit: float | None = None
    # Compare the outputs' spectrograms instead, by their distance in decibels.
    is_waveform: bool = False
    # Cut the outputs at these indices along that axis, and compare parts of one scale on their own.
    cuts: Sequence[int] = ()
    channel_axis: int | None = None
    note: str = ""

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        (folder / "case.json").write_text(json.dumps(asdict(self), indent=2) + "\n")

    @staticmethod
    def load(folder: Path) -> "Case":
        """The suite's models have no such file, and take the defaults."""
        file = folder / "case.json"
        return Case(**json.loads(file.read_text())) if file.exists() else Case()
