"""LightGBM's and XGBoost's models, converted by onnxmltools."""

from collections.abc import Callable
from functools import partial
from typing import Any

import lightgbm
import onnxmltools
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType

from benchmarks.models.reference import Array
from benchmarks.tables import data
from benchmarks.tables.converted import Converted
from benchmarks.tables.sklearn_models import FEATURES, TEST_ROWS, targets

TRAINING_ROWS, TREES = 2000, 30
SETTINGS = {"random_state": 0, "n_jobs": 1}


def convert(fitted: Any, rows: Array, *, zipmap: bool = False) -> Converted:
    types = [("X", FloatTensorType([None, rows.shape[1]]))]
    if isinstance(fitted, xgboost.XGBModel):
        return Converted(onnxmltools.convert_xgboost(fitted, initial_types=types), [rows])
    model = onnxmltools.convert_lightgbm(fitted, initial_types=types, zipmap=zipmap)
    return Converted(model, [rows])


def lightgbm_model(
    task: str, *, categories: bool = False, zipmap: bool = False, **options: Any
) -> Converted:
    kind = lightgbm.LGBMRegressor if task == "value" else lightgbm.LGBMClassifier
    estimator = kind(n_estimators=TREES, verbose=-1, **SETTINGS, **options)
    if categories:
        training = data.with_categories(0, TRAINING_ROWS, FEATURES, unknown=False)
        test = data.with_categories(1, TEST_ROWS, FEATURES, unknown=True)
    else:
        training = data.numbers(0, TRAINING_ROWS, FEATURES, missing=True)
        test = data.numbers(1, TEST_ROWS, FEATURES, missing=True)
    y = targets(training, task)
    columns = list(range(FEATURES - len(data.CATEGORY_COUNTS), FEATURES)) if categories else "auto"
    estimator.fit(training.rows, abs(y) if options else y, categorical_feature=columns)
    return convert(estimator, test.rows, zipmap=zipmap)


def xgboost_model(classes: int | None, **options: Any) -> Converted:
    """A regressor if there are no classes. XGBoost's labels are always 0, 1, 2 and so on."""
    kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
    training = data.numbers(0, TRAINING_ROWS, FEATURES, missing=True)
    y = training.classes(classes) if classes else abs(training.signal)
    fitted = kind(n_estimators=TREES, **SETTINGS, **options).fit(training.rows, y)
    return convert(fitted, data.numbers(1, TEST_ROWS, FEATURES, missing=True).rows)


def recipes() -> dict[str, Callable[[], Converted]]:
    found: dict[str, Callable[[], Converted]] = {}
    for task in ["int2", "text3", "int4", "value"]:
        found[f"lightgbm-{task}"] = partial(lightgbm_model, task)
        found[f"lightgbm-{task}-categories"] = partial(lightgbm_model, task, categories=True)
        if task != "value":
            found[f"lightgbm-{task}-zipmap"] = partial(lightgbm_model, task, zipmap=True)
    return found | {
        "lightgbm-poisson": partial(lightgbm_model, "value", objective="poisson"),
        "xgboost-int2": partial(xgboost_model, 2),
        "xgboost-int4": partial(xgboost_model, 4),
        "xgboost-value": partial(xgboost_model, None),
        "xgboost-poisson": partial(xgboost_model, None, objective="count:poisson"),
    }
