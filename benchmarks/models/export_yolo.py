"""export_yolo.py FOLDER: has Ultralytics export a seeded YOLO11n. Runs in exporters.yml."""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.models.case import FP32_LIMIT, Case
from benchmarks.models.distance import distance
from benchmarks.models.images import images
from benchmarks.models.reference import Reference, Tensors
from benchmarks.models.seeded_weights import measure_batch_norms, randomize, standardize

SIZE = 640
LEAST_SCORE = 0.25
# Rounding errors must not be able to reorder the detections.
LEAST_SCORE_GAP = 2e-5


def seeded_yolo() -> Any:
    # It reads its settings from the environment as it is imported.
    import ultralytics  # type: ignore[import-not-found]

    yolo = ultralytics.YOLO("yolo11n.yaml")
    model, head = yolo.model, yolo.model.model[-1]
    torch.manual_seed(0)
    # It holds the bins' positions, and is never trained.
    bins = head.dfl.conv.weight.clone()
    randomize(model)
    head.dfl.conv.weight.data = bins
    measure_batch_norms(model, SIZE, count=4)
    image = images(1, SIZE, SIZE)
    for classes in head.cv3:
        standardize(classes[-1], model, image, mean=-7.5, std=1)
    return yolo


def export(yolo: Any, data_sets: list[Tensors], case: Case, folder: Path, **options: bool) -> Any:
    """Returns the output for each data set."""
    folder.mkdir()
    file = Path(yolo.export(format="onnx", imgsz=SIZE, **options)).rename(folder / "model.onnx")
    plain, optimized = Reference(file), Reference(file, optimize=True)
    outputs = []
    for index, inputs in enumerate(data_sets):
        [output] = plain.record(inputs, folder, index).values()
        spread = distance(case, list(optimized.run(inputs).values()), [output])
        if spread > FP32_LIMIT / 2:
            sys.exit(f"error: on {file}, ONNX Runtime differs from itself by {spread:.1e}")
        outputs.append(output)
    return outputs


def main(folder: Path) -> None:
    yolo = seeded_yolo()
    shapes = [(1, SIZE, SIZE), (2, 224, 352)]
    data_sets = [{"images": images(*shape).numpy()} for shape in shapes]

    # Boxes, and each class's score.
    case = Case(cuts=[4], channel_axis=1)
    raw, _ = export(yolo, data_sets, case, folder / "dynamic", dynamic=True)
    case.save(folder / "dynamic")

    # Boxes, scores and classes.
    case = Case(cuts=[4, 5], channel_axis=2)
    [detections] = export(yolo, data_sets[:1], case, folder / "nms", nms=True)
    candidates = np.count_nonzero(raw[0, 4:].max(0) > LEAST_SCORE)
    scores = np.trim_zeros(detections[0, :, 4])
    note = f"NMS keeps {len(scores)} of {candidates} boxes"
    if not 1 < len(scores) < candidates or min(-np.diff(scores)) < LEAST_SCORE_GAP:
        sys.exit(f"error: {note}, with the scores {scores}")
    replace(case, note=note).save(folder / "nms")


if __name__ == "__main__":
    destination = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory(dir=destination) as scratch:
        # Otherwise it installs packages, reports its use and writes to the user's settings.
        os.environ |= {"YOLO_AUTOINSTALL": "0", "YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": scratch}
        os.chdir(scratch)
        main(destination)
