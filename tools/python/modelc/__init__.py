"""Runs the libraries that modelc compiles: `modelc.load(path, threads=2).run({"x": array})`.
With the compiler, `compile` makes them, and `InferenceSession` stands in for ONNX Runtime's."""

from modelc.abi import ModelError, ModelTimeoutError
from modelc.compiler import CompileError, compile
from modelc.descriptions import ModelMetadata, NodeArg
from modelc.model import Model, load
from modelc.ports import Port
from modelc.session import InferenceSession
from modelc.session_options import SessionOptions

__all__ = [
    "CompileError",
    "InferenceSession",
    "Model",
    "ModelError",
    "ModelMetadata",
    "ModelTimeoutError",
    "NodeArg",
    "Port",
    "SessionOptions",
    "compile",
    "load",
]
