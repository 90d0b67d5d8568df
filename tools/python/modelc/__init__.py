"""Runs the libraries that modelc compiles: `modelc.load(path, threads=2).run({"x": array})`."""

from modelc.abi import ModelError, ModelTimeoutError
from modelc.model import Model, Port, load

__all__ = ["Model", "ModelError", "ModelTimeoutError", "Port", "load"]
