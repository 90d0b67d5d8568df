"""Runs the libraries that modelc compiles: `modelc.load(path, threads=2).run({"x": array})`."""

from modelc.abi import ModelError, ModelTimeoutError
from modelc.model import Model, load
from modelc.ports import Port

__all__ = ["Model", "ModelError", "ModelTimeoutError", "Port", "load"]
