"""The published check's models of images."""

import sys
from dataclasses import replace
from pathlib import Path

import timm  # type: ignore[import-not-found]
import torchvision
import transformers
from onnxruntime import quantization
from torch import nn

from benchmarks.models import torch_case
from benchmarks.models.case import Case
from benchmarks.models.images import image_data_sets, images
from benchmarks.models.published_files import HERE, require_operators, run_exporter
from benchmarks.models.reference import Tensors, read_tensors, record
from benchmarks.models.seeded_weights import measure_batch_norms, randomize, standardize
from benchmarks.models.tolerance import spread_case
from benchmarks.models.wrappers import Detections, Selected


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, data_sets: list[Tensors]) -> None:
        self.remaining = iter(data_sets)

    def get_next(self) -> Tensors | None:
        return next(self.remaining, None)


def resnet50(folder: Path) -> None:
    model = timm.create_model("hf-hub:timm/resnet50.a1_in1k", pretrained=True)
    data_sets, calibration = image_data_sets(3, 224, 224), image_data_sets(8, 224, 224)
    torch_case.write_model(model, data_sets[0], folder / "fp32", dynamo=False)
    torch_case.record(model, data_sets, folder / "fp32").save(folder / "fp32")

    variants = {
        "qdq": {"quant_format": quantization.QuantFormat.QDQ},
        # In this form, Add, Gemm and the average pool would become com.microsoft operators.
        "qoperator": {
            "quant_format": quantization.QuantFormat.QOperator,
            "op_types_to_quantize": ["Conv", "Relu", "MaxPool"],
            "activation_type": quantization.QuantType.QUInt8,
            # Without VNNI, ONNX Runtime's own sums of products saturate unless weights have 7 bits.
            "reduce_range": True,
        },
    }
    for variant, options in variants.items():
        file = folder / variant / "model.onnx"
        file.parent.mkdir()
        quantization.quantize_static(
            folder / "fp32/model.onnx", file, Calibration(calibration), per_channel=True, **options
        )
        record(file.parent, data_sets)
        spread_case(file, data_sets).save(file.parent)


def resnet18_quantized(folder: Path) -> None:
    model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True)
    data_sets, calibration = image_data_sets(3, 224, 224), image_data_sets(8, 224, 224)
    file = folder / "qoperator/model.onnx"
    torch_case.write_model(model, data_sets[0], file.parent, dynamo=False)
    quantization.quantize_static(
        file,
        file,
        Calibration(calibration),
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,
    )
    quantized = {"QGemm", "QLinearAdd", "QLinearConv", "QLinearGlobalAveragePool"}
    require_operators(file, quantized, unwanted={"Add", "Conv", "Gemm", "Relu"})
    record(file.parent, data_sets)
    spread_case(file, data_sets).save(file.parent)


def detr(folder: Path) -> None:
    detector = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    model = Selected(detector, ["pixel_values"], ["logits", "pred_boxes"])
    torch_case.export_with_both(model, image_data_sets(2, 224, 288), folder)


def yolo11n(folder: Path) -> None:
    run_exporter(HERE / "export_yolo.py", folder)


def freeze_batch_norms(model: nn.Module) -> None:
    """As torchvision does when it loads a detector's weights. These export as a Mul and an Add."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.BatchNorm2d):
            frozen = torchvision.ops.FrozenBatchNorm2d(layer.num_features)
            frozen.load_state_dict(layer.state_dict())
            model.set_submodule(name, frozen)


def seeded_mask_rcnn(size: int) -> nn.Module:
    model = torchvision.models.detection.maskrcnn_resnet50_fpn(
        weights=None, weights_backbone=None, min_size=size, max_size=2 * size
    )
    randomize(model)
    # The images are already normalized.
    model.transform.image_mean, model.transform.image_std = [0.0] * 3, [1.0] * 3
    measure_batch_norms(model.backbone, size, count=4)
    freeze_batch_norms(model.eval())
    image, predictor = images(1, size, size), model.roi_heads.box_predictor
    # Spares the mask head's work until there are few detections.
    limit, model.roi_heads.detections_per_img = model.roi_heads.detections_per_img, 1
    standardize(model.rpn.head.cls_logits, model, image, mean=0, std=1.5)
    standardize(model.rpn.head.bbox_pred, model, image, mean=0, std=0.2)
    standardize(predictor.bbox_pred, model, image, mean=0, std=1)
    standardize(predictor.cls_score, model, image, mean=0, std=1.5)
    model.roi_heads.detections_per_img = limit
    # The background wins nearly everywhere.
    predictor.cls_score.weight.data[0], predictor.cls_score.bias.data[0] = 0, 9
    return model.eval()


def mask_rcnn(folder: Path) -> None:
    model = Detections(seeded_mask_rcnn(192))
    sizes = {"fixed": [(160, 200), (160, 200)], "dynamic": [(160, 200), (176, 128)]}
    for variant, shapes in sizes.items():
        data_sets = [{"image": images(1, *shape)[0].numpy()} for shape in shapes]
        torch_case.write_model(
            model,
            data_sets[0],
            folder / variant,
            dynamo=False,
            opset_version=11,
            output_names=["boxes", "labels", "scores", "masks"],
            dynamic_axes={"image": {1: "height", 2: "width"}} if variant == "dynamic" else None,
        )
        case = torch_case.record(model, data_sets, folder / variant)
        outputs = [read_tensors(data, "output") for data in sorted(folder.glob(f"{variant}/test*"))]
        counts = [len(detections["scores"]) for detections in outputs]
        if case != Case() or min(counts) < 2:
            sys.exit(f"error: mask_rcnn has {counts} detections. {case.note}")
        replace(case, note=f"{counts[0]} and {counts[1]} detections").save(folder / variant)


RECIPES = [resnet50, resnet18_quantized, detr, yolo11n, mask_rcnn]
