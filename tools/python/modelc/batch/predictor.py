"""Adds a model's outputs to each batch of a dataset, as new columns."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from modelc.batch.columns import Sources, checked_sources, inputs_from
from modelc.tensors import Array
from modelc.workers import rows
from modelc.workers.interface import Interface, Tensors, shape_text
from modelc.workers.shipping import Shipment, ship

logger = logging.getLogger(__name__)


class Predictor:
    """The class to give to `map_batches`, for batches in the format "numpy" or "pyarrow".
    An input takes the column of its name, unless `columns` gives it another, or a list of them.
    `keep` names the columns that stay beside the outputs; by default all do."""

    def __init__(
        self,
        shipment: Shipment,
        *,
        columns: Sources | None = None,
        keep: Sequence[str] | None = None,
        threads: int = 1,
    ) -> None:
        self._sources = checked_sources(columns or {}, shipment.interface.inputs)
        self._interface, self._keep = shipment.interface, [keep] if isinstance(keep, str) else keep
        self._most_rows = _most_rows(shipment.interface)
        self._model = shipment.load(threads)

    def __call__(self, batch: Any) -> Any:
        if isinstance(batch, Mapping):
            kept = self._kept(list(batch))
            outputs = self._predict(list(batch), batch.__getitem__)
            return {label: batch[label] for label in kept} | outputs
        if not hasattr(batch, "column_names"):
            kind = type(batch).__name__
            raise TypeError(f"batch_format must be 'numpy' or 'pyarrow', but the batch is a {kind}")
        from modelc.batch import arrow

        kept = self._kept(batch.column_names)
        outputs = self._predict(batch.column_names, partial(arrow.read_column, batch))
        return arrow.with_outputs(batch, kept, outputs)

    def _kept(self, labels: list[str]) -> list[str]:
        kept = labels if self._keep is None else list(self._keep)
        if missing := [label for label in kept if label not in labels]:
            raise ValueError(f"cannot keep {missing}, since the columns are {labels}")
        for port in self._interface.outputs:
            if port.name in kept:
                raise ValueError(
                    f"the output '{port.name}' would replace the column of that name; "
                    "rename the column, or leave it out of `keep`"
                )
        return kept

    def _predict(self, labels: list[str], read: Callable[[str], Array]) -> Tensors:
        inputs = inputs_from(labels, read, self._interface.inputs, self._sources)
        count = len(next(iter(inputs.values())))
        if count == 0:
            return {}
        outputs = self._run_in_parts(inputs, count)
        # Ray cuts batches where it likes, so a row's result must not depend on its neighbours.
        together = min(count, self._most_rows)
        if together > 1 and not all(
            rows.agrees(self._interface, outputs, row, self._run(inputs, row, 1))
            for row in _rows_to_check(inputs, together)
        ):
            logger.warning("Scoring one row at a time: a row gave other results in a batch")
            self._most_rows = 1
            return self._run_in_parts(inputs, count)
        return outputs

    def _run_in_parts(self, inputs: Tensors, count: int) -> Tensors:
        step = self._most_rows
        starts = range(0, count, step)
        return rows.join_rows([self._run(inputs, at, min(step, count - at)) for at in starts])

    def _run(self, inputs: Tensors, start: int, count: int) -> Tensors:
        outputs = self._model.run(rows.slice_rows(inputs, start, start + count))
        if not rows.has_rows(outputs, count):
            shapes = {name: list(array.shape) for name, array in outputs.items()}
            raise ValueError(f"the model gave {shapes} for {count} rows, not a result for each")
        return outputs


def score(
    dataset: Any,
    library: str | os.PathLike[str],
    *,
    columns: Sources | None = None,
    keep: Sequence[str] | None = None,
    threads: int = 1,
    batch_size: int = 1024,
    shared_weights: bool = False,
    **options: Any,
) -> Any:
    """The dataset with a column for each output. Other options go to `map_batches`."""
    if threads < 1:
        raise ValueError(f"threads must be 1 or more, not {threads}")
    shipment = ship(library, shared_weights=shared_weights)
    # Here a refusal is a plain error, and not that of a worker that failed to start.
    _most_rows(shipment.interface)
    checked_sources(columns or {}, shipment.interface.inputs)
    # In Arrow's form the columns that are kept keep their types. NumPy has no integers with nulls.
    defaults = {
        "batch_format": "pyarrow",
        "num_cpus": _cpus_for(threads),
        "num_gpus": int(shipment.interface.uses_gpu),
    }
    return dataset.map_batches(
        Predictor,
        fn_constructor_args=[shipment],
        fn_constructor_kwargs={"columns": columns, "keep": keep, "threads": threads},
        batch_size=batch_size,
        **defaults | options,
    )


def _cpus_for(threads: int) -> float:
    """A worker that reserved all of a cluster's would wait for ever for the tasks that feed it."""
    import ray

    cpus: float = ray.cluster_resources().get("CPU", 0)
    return min(threads, cpus - 1) if cpus else threads


def _most_rows(interface: Interface) -> int:
    """For one run. Refuses a model that does not give one result for each row."""
    if interface.inputs and all(port.shape[:1] == (1,) for port in interface.inputs):
        for port in interface.outputs:
            if port.shape[:1] != (1,):
                shape = f"output '{port.name}' has the shape {shape_text(port)}"
                raise ValueError(f"the model cannot score rows: {shape} for one row")
        return 1
    try:
        sizes = rows.batch_sizes(interface)
    except ValueError as error:
        raise ValueError(f"the model cannot score rows: {error}") from None
    if 1 not in sizes:
        raise ValueError(f"the model cannot score rows: it takes no fewer than {sizes.start}")
    return 1 if interface.quantizes_dynamically else sizes[-1]


def _rows_to_check(inputs: Tensors, count: int) -> list[int]:
    """Two that differ, since one may be the row that the others depend on, as a maximum is."""
    last = rows.slice_rows(inputs, count - 1, count)
    others = (
        n for n in range(count) if not rows.are_equal(rows.slice_rows(inputs, n, n + 1), last)
    )
    return [next(others, 0), count - 1]
