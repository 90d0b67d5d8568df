"""Between the columns of an Arrow table and NumPy's arrays."""

import math

import numpy as np
import pyarrow as pa
from ray.data.block import BlockAccessor

from modelc.tensors import Array
from modelc.workers.interface import Tensors


def read_column(table: pa.Table, label: str) -> Array:
    column = table[label]
    if pa.types.is_dictionary(column.type):
        table = pa.table({label: column.cast(column.type.value_type)})
    # Ray's own conversion knows its tensor types.
    return np.asarray(BlockAccessor.for_block(table).to_numpy(label))


def with_outputs(table: pa.Table, keep: list[str], outputs: Tensors) -> pa.Table:
    columns = {label: table[label] for label in keep}
    return pa.table(columns | {name: _nested_lists(array) for name, array in outputs.items()})


def _nested_lists(array: Array) -> pa.Array:
    """Plain lists, which every reader of Parquet understands."""
    column = pa.array(array.ravel(), pa.string() if array.dtype.kind == "O" else None)
    for axis in reversed(range(1, array.ndim)):
        offsets = np.arange(math.prod(array.shape[:axis]) + 1) * array.shape[axis]
        column = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), column)
    return column
