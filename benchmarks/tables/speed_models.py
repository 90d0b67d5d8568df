"""The timed models, each also in the form that its peers take, and one that is large."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import lightgbm
import numpy as np
import onnx
import treelite
import xgboost
from onnx import helper
from sklearn.ensemble import RandomForestClassifier

from benchmarks.tables import boosted_models, data, sklearn_models
from benchmarks.tables.converted import LIGHTGBM_FILE, TREELITE_FILE, Converted

TREES, TRAINING_ROWS, FEATURES = 100, 10_000, 30
# Too many for a branch predictor to learn their paths.
TIMED_ROWS = 8192
LARGE_TREES, LARGE_DEPTH, LARGE_ROWS = 5000, 10, 64


def timed(name: str) -> Converted:
    training = data.numbers(0, TRAINING_ROWS, FEATURES)
    x, y, rows = training.rows, training.classes(2), data.numbers(1, TIMED_ROWS, FEATURES).rows
    settings = {"n_estimators": TREES, **boosted_models.SETTINGS}
    files = {}
    if name == "forest":
        fitted = RandomForestClassifier(**settings).fit(x, y)
        converted, trees = (
            sklearn_models.convert(fitted, rows),
            treelite.sklearn.import_model(fitted),
        )
    elif name == "lightgbm":
        fitted = lightgbm.LGBMClassifier(verbose=-1, **settings).fit(x, y)
        converted = boosted_models.convert(fitted, rows)
        trees = treelite.frontend.from_lightgbm(fitted.booster_)
        files[LIGHTGBM_FILE] = fitted.booster_.model_to_string().encode()
    else:
        fitted = xgboost.XGBClassifier(**settings).fit(x, y)
        converted = boosted_models.convert(fitted, rows)
        trees = treelite.frontend.from_xgboost(fitted.get_booster())
    return replace(converted, files=files | {TREELITE_FILE: trees.serialize_bytes()})


def large() -> Converted:
    """Full trees, whose nodes are numbered level by level."""
    random = np.random.default_rng(0)
    nodes = np.arange(2 ** (LARGE_DEPTH + 1) - 1)
    is_branch = nodes < 2**LARGE_DEPTH - 1
    leaves, shape = nodes[~is_branch], (LARGE_TREES, len(nodes))
    integers = {
        "nodes_treeids": np.repeat(np.arange(LARGE_TREES), len(nodes)),
        "nodes_nodeids": np.tile(nodes, LARGE_TREES),
        "nodes_featureids": random.integers(0, FEATURES, shape) * is_branch,
        "nodes_truenodeids": np.tile((2 * nodes + 1) * is_branch, LARGE_TREES),
        "nodes_falsenodeids": np.tile((2 * nodes + 2) * is_branch, LARGE_TREES),
        "nodes_missing_value_tracks_true": random.integers(0, 2, shape) * is_branch,
        "target_treeids": np.repeat(np.arange(LARGE_TREES), len(leaves)),
        "target_nodeids": np.tile(leaves, LARGE_TREES),
        "target_ids": np.zeros(LARGE_TREES * len(leaves), int),
    }
    floats = {
        "nodes_values": random.standard_normal(shape) * is_branch,
        "target_weights": random.standard_normal(LARGE_TREES * len(leaves)) / LARGE_TREES,
    }
    ports = [("X", [None, FEATURES]), ("variable", [None, 1])]
    x, y = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, dims) for n, dims in ports)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    model = helper.make_model_gen_version(
        helper.make_graph([], "large", [x], [y]), opset_imports=opsets
    )
    # Filled in place: onnx.helper checks the type of each of the ten million elements of a list.
    node = model.graph.node.add(
        op_type="TreeEnsembleRegressor", domain="ai.onnx.ml", input=[x.name], output=[y.name]
    )
    add, kinds = node.attribute.add, onnx.AttributeProto
    add(name="n_targets", type=kinds.INT, i=1)
    modes = [b"BRANCH_LEQ" if branches else b"LEAF" for branches in is_branch]
    add(name="nodes_modes", type=kinds.STRINGS, strings=modes * LARGE_TREES)
    for name, values in integers.items():
        add(name=name, type=kinds.INTS, ints=values.ravel().tolist())
    for name, values in floats.items():
        add(name=name, type=kinds.FLOATS, floats=values.ravel().tolist())
    return Converted(model, [data.numbers(1, LARGE_ROWS, FEATURES, missing=True).rows])


def recipes() -> dict[str, Callable[[], Converted]]:
    names = ["forest", "lightgbm", "xgboost"]
    return {f"speed-{name}": partial(timed, name) for name in names} | {"large": large}
