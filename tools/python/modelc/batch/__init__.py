"""Scores the rows of a Ray Data dataset, such as a Parquet folder, with a compiled library."""

from modelc.batch.predictor import Predictor, score
from modelc.workers.shipping import ship

__all__ = ["Predictor", "score", "ship"]
