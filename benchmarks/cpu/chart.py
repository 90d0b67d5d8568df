"""Draws the speed-ups as bars."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np


def draw(speed_ups: dict[str, dict[str, float]], file: Path) -> None:
    """`speed_ups` is by series and then by model. The file's extension gives the format."""
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "modelc"})
    figure, axes = plt.subplots(figsize=(9, 3.6), layout="constrained")
    width = 0.8 / len(speed_ups)
    for index, (series, by_model) in enumerate(speed_ups.items()):
        places = np.arange(len(by_model)) - 0.4 + (index + 0.5) * width
        axes.bar(places, by_model.values(), width, label=series)
        axes.set_xticks(range(len(by_model)), by_model, rotation=20, ha="right")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_ylabel("Speed-up of modelc")
    axes.legend(ncols=2, frameon=False)
    figure.savefig(file, metadata={"Date": None})
