"""Networks that generate images, detect objects and read text. Their time goes to other operators
than a classifier's: ConvTranspose, Resize, RoiAlign, TopK and NonMaxSuppression."""

import subprocess
import sys
import tempfile
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image, ImageDraw  # type: ignore[import-not-found]
from torch import nn

from benchmarks.models import export_command, torch_case
from benchmarks.models.case import Case
from benchmarks.models.images import images
from benchmarks.models.published_vision import freeze_batch_norms
from benchmarks.models.reference import Array, read_tensors, record
from benchmarks.models.seeded_weights import measure_batch_norms, randomize, standardize
from benchmarks.models.suite import OPTIONS_FILE
from benchmarks.models.wrappers import Detections

# RapidOCR's old and new packages, which have different detectors and the same classifier.
OLD_WHEEL, NEW_WHEEL = "rapidocr-onnxruntime==1.4.4", "rapidocr==3.10.0"
# What RapidOCR scales a page's shorter side to, and its batch of lines for the classifier.
PAGE, LINES = (1, 736, 736), (6, 48, 192)


def dcgan(folder: Path) -> None:
    """The generator of PyTorch's DCGAN example, from 100 numbers to 64x64 pixels."""
    layers: list[nn.Module] = [nn.ConvTranspose2d(100, 512, 4, bias=False)]
    for channels, fewer in [(512, 256), (256, 128), (128, 64), (64, 3)]:
        upsample = nn.ConvTranspose2d(channels, fewer, 4, stride=2, padding=1, bias=False)
        layers += [nn.BatchNorm2d(channels), nn.ReLU(), upsample]
    model = nn.Sequential(*layers, nn.Tanh())
    randomize(model)
    for batch in (1, 16):
        variant = folder / f"batch{batch}"
        data_sets = [{"noise": torch.randn(batch, 100, 1, 1).numpy()} for _ in range(2)]
        torch_case.write_model(model, data_sets[0], variant, dynamo=False)
        torch_case.record(model, data_sets, variant).save(variant)


def seeded_faster_rcnn() -> nn.Module:
    """Its heads are scaled to propose as many boxes as it takes, and to keep some dozens."""
    build = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn
    model = build(weights=None, weights_backbone=None, image_mean=[0] * 3, image_std=[1] * 3)
    randomize(model)
    measure_batch_norms(model.backbone, 320, count=4)
    freeze_batch_norms(model.eval())
    image, predictor = images(1, 320, 320), model.roi_heads.box_predictor
    standardize(model.rpn.head.cls_logits, model, image, mean=0, std=1.5)
    standardize(model.rpn.head.bbox_pred, model, image, mean=0, std=0.2)
    standardize(predictor.bbox_pred, model, image, mean=0, std=1)
    standardize(predictor.cls_score, model, image, mean=0, std=1.5)
    predictor.cls_score.weight.data[0], predictor.cls_score.bias.data[0] = 0, 6.5  # Background.
    return model.eval()


def faster_rcnn(folder: Path) -> None:
    model = Detections(seeded_faster_rcnn())
    variant = folder / "mobilenet_v3_320"
    data_sets = [{"image": images(1, 320, 320)[0].numpy()} for _ in range(2)]
    names = ["boxes", "labels", "scores"]
    torch_case.write_model(model, data_sets[0], variant, dynamo=False, output_names=names)
    case = torch_case.record(model, data_sets, variant)
    count = len(read_tensors(variant / "test_data_set_0", "output")["scores"])
    if case != Case() or count < 2:
        sys.exit(f"error: faster_rcnn has {count} detections. {case.note}")
    replace(case, note=f"{count} detections").save(variant)


def printed_text(count: int, height: int, width: int) -> Array:
    """Lines of numbers, black on white, from -1 to 1. Every other image is upside down."""
    pages = []
    for number in range(count):
        page = Image.new("RGB", (width, height), "white")
        for top in range(4, height, 64):
            words = " ".join(str(word) for word in torch.randint(10**5, (8,)).tolist())
            ImageDraw.Draw(page).text((8, top), words, fill="black", font_size=32)
        pages.append(np.asarray(page.rotate(180 * number), np.float32).transpose(2, 0, 1))
    return np.stack(pages) / 127.5 - 1


def read_from_wheel(requirement: str, name: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        pip = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
        ]
        subprocess.run([*pip, "--dest", folder, requirement], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            return wheel.read(next(file for file in wheel.namelist() if file.endswith(name)))


def rapidocr(requirement: str, name: str, size: tuple[int, int, int], folder: Path) -> None:
    """The file is unedited, so its sizes are dynamic unless --shape fixes them."""
    content = read_from_wheel(requirement, name)
    count, height, width = size
    for variant, other in {"dynamic": (2, 64, 160), "shaped": size}.items():
        (folder / variant).mkdir()
        (folder / variant / "model.onnx").write_bytes(content)
        record(folder / variant, [{"x": printed_text(*each)} for each in (size, other)])
        Case().save(folder / variant)
    (folder / "shaped" / OPTIONS_FILE).write_text(f"--shape=x={count}x3x{height}x{width}\n")


if __name__ == "__main__":
    export_command.main(
        {
            "dcgan": dcgan,
            "faster_rcnn": faster_rcnn,
            "ocr_detector_v4": partial(rapidocr, OLD_WHEEL, "PP-OCRv4_det_infer.onnx", PAGE),
            "ocr_detector_v6": partial(rapidocr, NEW_WHEEL, "PP-OCRv6_det_small.onnx", PAGE),
            "ocr_classifier": partial(rapidocr, NEW_WHEEL, "cls_mobile.onnx", LINES),
        }
    )
