"""export_embedding_bag.py FOLDER: exports nn.EmbeddingBag with dynamo. Runs in exporters.yml."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.models import torch_case

VOCABULARY, WIDTH = 30, 50
# The sizes of each data set's bags. An empty one comes between others, first and last.
BAGS = [[3, 1, 5, 2], [2, 0, 17, 1, 4], [0, 6, 0], [1]]
VARIANTS: dict[str, dict[str, Any]] = {mode: {"mode": mode} for mode in ("sum", "mean", "max")}
# This exports as another graph, with a loop over each bag.
VARIANTS["padding_idx"] = {"mode": "mean", "padding_idx": 0}


def main(folder: Path) -> None:
    torch.manual_seed(0)
    data_sets = [
        {
            "indices": torch.randint(VOCABULARY, (sum(sizes),)).numpy(),
            "offsets": np.cumsum([0, *sizes[:-1]]),
        }
        for sizes in BAGS
    ]
    data_sets[0]["indices"][[1, 6]] = 0
    shapes = ({0: "words"}, {0: "bags"})
    for name, options in VARIANTS.items():
        model, variant = torch.nn.EmbeddingBag(VOCABULARY, WIDTH, **options), folder / name
        torch_case.write_model(model, data_sets[0], variant, dynamo=True, dynamic_shapes=shapes)
        torch_case.record(model, data_sets, variant).save(variant)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
