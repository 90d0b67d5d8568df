"""scikit-learn's models, converted by skl2onnx."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

from benchmarks.models.reference import Array
from benchmarks.tables import data
from benchmarks.tables.converted import Converted

TRAINING_ROWS, TEST_ROWS, FEATURES = 600, 301, 8
FLOATS, TEXTS, INTEGERS = ["age", "fare (usd)", "usage"], ["city", "plan"], ["seats"]
TREE_REGRESSORS = (ensemble.RandomForestRegressor, ensemble.GradientBoostingRegressor)


def seeded(estimator: Any) -> Any:
    seeds = {name: 0 for name in estimator.get_params() if name.endswith("random_state")}
    return clone(estimator).set_params(**seeds)


def convert(estimator: Any, rows: Any, *, zipmap: bool = False) -> Converted:
    settings: dict[str, Any] = {}
    # skl2onnx makes no ZipMap for a LinearSVC, and has no such option.
    if is_classifier(estimator) and not isinstance(estimator, svm.LinearSVC):
        settings["options"] = {"zipmap": zipmap}
    elif isinstance(estimator, ensemble.IsolationForest):
        # Its converter asks for this.
        settings["target_opset"] = {"": 21, "ai.onnx.ml": 3}
    elif isinstance(estimator, TREE_REGRESSORS) and rows.dtype == np.float64:
        # It would declare a float64 output, and ONNX Runtime refuses that file.
        settings["final_types"] = [("variable", FloatTensorType([None, 1]))]
    model = to_onnx(estimator, rows[:1], **settings)
    if isinstance(rows, np.ndarray):
        return Converted(model, [rows])
    return Converted(model, [rows[[column]].to_numpy() for column in rows])


def targets(table: data.Table, task: str) -> Any:
    """`task` is "int2", "text3" and so on for that many classes, "value" or "values"."""
    if task.startswith("value"):
        signal = table.signal
        return signal if task == "value" else np.stack([signal, signal**2, -signal], axis=1)
    labels = data.TEXT_LABELS if task.startswith("text") else data.INTEGER_LABELS
    return labels[table.classes(int(task[-1]))]


def one_hot_columns() -> Any:
    return make_column_transformer(
        (preprocessing.StandardScaler(), FLOATS),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), TEXTS),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), INTEGERS),
    )


def imputed_columns() -> Any:
    texts = SimpleImputer(missing_values="", strategy="constant", fill_value="none")
    return make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), preprocessing.RobustScaler()), FLOATS),
        (make_pipeline(texts, preprocessing.OneHotEncoder(handle_unknown="ignore")), TEXTS),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), INTEGERS),
    )


def ordinal_columns() -> Any:
    encoder = partial(preprocessing.OrdinalEncoder, handle_unknown="use_encoded_value")
    return make_column_transformer(
        ("passthrough", FLOATS),
        (encoder(unknown_value=-1), TEXTS),
        (encoder(unknown_value=-1), INTEGERS),
    )


def on_columns(
    columns: Any, estimator: Any, task: str, *, zipmap: bool = False, missing: bool = False
) -> Converted:
    """A pipeline with one input for each column."""
    training = data.customers(0, TRAINING_ROWS, unknown=False, missing=missing)
    pipeline = seeded(make_pipeline(columns, estimator))
    pipeline.fit(training.rows, targets(training, task))
    rows = data.customers(1, TEST_ROWS, unknown=True, missing=missing).rows
    return convert(pipeline, rows, zipmap=zipmap)


def on_matrix(
    estimator: Any, task: str, *, dtype: type = np.float32, missing: bool = False
) -> Converted:
    training = data.numbers(0, TRAINING_ROWS, FEATURES, missing=missing)
    fitted = seeded(estimator).fit(training.rows.astype(dtype), targets(training, task))
    rows: Array = data.numbers(1, TEST_ROWS, FEATURES, missing=missing).rows.astype(dtype)
    if dtype is np.float64:
        # Values that float32 cannot hold.
        rows /= 1.1
    if isinstance(fitted, svm.OneClassSVM):
        # ONNX Runtime sums the support vectors in float32, and is itself off by 4e-5.
        scores = fitted.decision_function(rows).astype(np.float32).reshape(-1, 1)
        return replace(convert(fitted, rows), exact={"scores": scores})
    return convert(fitted, rows)


def pipelines() -> dict[str, Callable[[], Converted]]:
    classifiers = {
        "logistic": linear_model.LogisticRegression(),
        "forest": ensemble.RandomForestClassifier(20),
        "boosting": ensemble.GradientBoostingClassifier(n_estimators=20),
        "svc": svm.SVC(),
        "svc-probability": svm.SVC(probability=True),
        "mlp": MLPClassifier((16, 8), learning_rate_init=0.01, max_iter=50),
    }
    recipes: dict[str, Callable[[], Converted]] = {}
    tasks = ["int2", "text2", "int4", "text3"]
    for (name, classifier), task, zipmap in product(classifiers.items(), tasks, [False, True]):
        recipes[f"pipeline-{name}-{task}{'-zipmap' * zipmap}"] = partial(
            on_columns, one_hot_columns(), classifier, task, zipmap=zipmap
        )
    forest, ridge = classifiers["forest"], linear_model.Ridge()
    return recipes | {
        "pipeline-imputers": partial(on_columns, imputed_columns(), forest, "text3", missing=True),
        "pipeline-ordinal": partial(on_columns, ordinal_columns(), forest, "int2"),
        "pipeline-ridge": partial(on_columns, one_hot_columns(), ridge, "value"),
    }


def estimators() -> dict[str, Callable[[], Converted]]:
    # Each with the tasks that it is fitted for. Those that need no targets ignore them.
    plain = {
        "linear": (linear_model.LinearRegression(), "value values"),
        "ridge": (linear_model.Ridge(), "value values"),
        "ridge-classifier": (linear_model.RidgeClassifier(), "int2 text3"),
        "sgd": (linear_model.SGDClassifier("log_loss"), "int2 int3"),
        "linear-svc": (svm.LinearSVC(), "int2 text3"),
        "linear-svr": (svm.LinearSVR(), "value"),
        "svc-linear": (svm.SVC(kernel="linear"), "int2 int3"),
        "svc-poly": (svm.SVC(kernel="poly", coef0=1), "int3"),
        "svc-sigmoid": (svm.SVC(kernel="sigmoid"), "int2"),
        "svr": (svm.SVR(), "value"),
        "one-class-svm": (svm.OneClassSVM(), "value"),
        "tree": (tree.DecisionTreeClassifier(), "int2 text4"),
        "tree-regressor": (tree.DecisionTreeRegressor(), "value values"),
        "extra-trees": (ensemble.ExtraTreesClassifier(20), "int2 int3"),
        "forest-regressor": (ensemble.RandomForestRegressor(20), "value values"),
        "boosting-regressor": (ensemble.GradientBoostingRegressor(), "value"),
        "adaboost": (ensemble.AdaBoostClassifier(n_estimators=10), "int3"),
        "isolation-forest": (ensemble.IsolationForest(n_estimators=10), "value"),
        "mlp-regressor": (MLPRegressor(hidden_layer_sizes=16, max_iter=50), "value"),
        "normalizer-l1": (preprocessing.Normalizer("l1"), "value"),
        "normalizer-l2": (preprocessing.Normalizer("l2"), "value"),
        "normalizer-max": (preprocessing.Normalizer("max"), "value"),
        "binarizer": (preprocessing.Binarizer(threshold=0.25), "value"),
        "min-max": (preprocessing.MinMaxScaler(), "value"),
        "bins": (preprocessing.KBinsDiscretizer(encode="onehot-dense"), "value"),
        "select": (SelectKBest(f_regression, k=3), "value"),
    }
    with_missing = {
        "histogram": (ensemble.HistGradientBoostingClassifier(max_iter=20), "int2 text3"),
        "histogram-regressor": (ensemble.HistGradientBoostingRegressor(max_iter=20), "value"),
        "forest": (ensemble.RandomForestClassifier(20), "int2"),
        "imputer": (SimpleImputer(), "value"),
    }
    scaled = make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())
    in_float64 = {
        "logistic": (scaled, "int3"),
        "linear": (linear_model.LinearRegression(), "value"),
        "forest": (ensemble.RandomForestClassifier(20), "int3"),
        "forest-regressor": (ensemble.RandomForestRegressor(20), "value"),
        "boosting-regressor": (ensemble.GradientBoostingRegressor(), "value"),
    }
    groups: list[tuple[str, dict[str, Any], dict[str, Any]]] = [
        ("", plain, {}),
        ("-nan", with_missing, {"missing": True}),
        ("-float64", in_float64, {"dtype": np.float64}),
    ]
    return {
        f"sklearn-{name}-{task}{suffix}": partial(on_matrix, estimator, task, **options)
        for suffix, group, options in groups
        for name, (estimator, tasks) in group.items()
        for task in tasks.split()
    }
