"""The command line of the scripts that export a check's models: SCRIPT OUT_DIR [NAME ...]."""

import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import torch

# Fills a model's folder, with one subfolder for each of its cases.
Recipe = Callable[[Path], None]


def main(recipes: Mapping[str, Recipe]) -> None:
    if len(sys.argv) < 2:
        sys.exit(f"usage: {sys.argv[0]} OUT_DIR [NAME ...]")
    folder, names = Path(sys.argv[1]), sys.argv[2:] or list(recipes)
    if unknown := [name for name in names if name not in recipes]:
        sys.exit(f"error: the check has no '{unknown[0]}'; it has {', '.join(recipes)}")
    # So that sums, and with them the calibrated weights, do not depend on the number of cores.
    torch.set_num_threads(1)
    for name in names:
        if (folder / name).exists():
            continue
        # Written by rename, so that a folder which exists is complete.
        staging = folder / f"{name}.partial"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        torch.manual_seed(0)
        recipes[name](staging)
        staging.rename(folder / name)
        print("exported", name, flush=True)
