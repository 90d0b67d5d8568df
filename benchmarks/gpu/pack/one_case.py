"""Does one job, and prints its result as a line of JSON."""

import contextlib
import ctypes as c
import gc
import importlib
import json
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.commands import CheckError
from benchmarks.gpu.pack import build, cpu_scaling, machine, sanitizer, timing
from benchmarks.gpu.pack.cases import Workplace, is_decoder
from benchmarks.gpu.pack.checks import check_data_set
from benchmarks.gpu.pack.data_sets import (
    DataSet,
    checked_error,
    limit_of,
    read_data_sets,
    read_facts,
)
from benchmarks.gpu.pack.decoding import Conversation, time_decoding
from benchmarks.gpu.pack.device import Device, SimulatedDevice
from benchmarks.gpu.pack.jobs import RESULT_PREFIX, Job, Result, SkipError, parse_order
from benchmarks.gpu.pack.library import GpuRun, Library
from benchmarks.gpu.pack.timing import Engine, take_rounds
from benchmarks.gpu.pack.turns import Turns

if TYPE_CHECKING:
    from benchmarks.gpu.pack.peers import Peer

# A peer this far from the expected output has computed something else.
LARGEST_PEER_ERROR = 0.1
REHEARSED_ROWS = 100


@contextlib.contextmanager
def simulation(place: Workplace, source: Path) -> Iterator[None]:
    library = c.CDLL(f"{place.compiler}/lib/libmodelc_simulator.so")
    library.modelc_begin_simulation.restype = c.c_void_p
    message, architecture = c.create_string_buffer(4096), place.architecture.encode()
    handle = library.modelc_begin_simulation(
        bytes(source), architecture, message, c.c_size_t(len(message))
    )
    if not handle:
        raise CheckError(message.value.decode())
    # An exception would keep the model alive, so it leaves the simulation open.
    yield
    gc.collect()
    library.modelc_end_simulation(c.c_void_p(handle))


class GpuCase:
    """A library on the GPU or in the simulator. Each public method is an action."""

    def __init__(self, job: Job, place: Workplace, turns: Turns) -> None:
        self.job, self.place, self.turns = job, place, turns
        folder = place.model_folder(job.case.model)
        self.data_sets, self.facts = read_data_sets(folder), read_facts(folder)
        self.limit = limit_of(folder, job.case.precision)
        self.effort = timing.REHEARSING if place.is_rehearsal else timing.MEASURING
        if job.case.model == "cublas" and not place.is_rehearsal:
            importlib.import_module("torch")  # PyTorch may have the machine's only cuBLAS.
        self.device = SimulatedDevice() if place.is_rehearsal else Device()
        self.library = Library(place.library(job.case), self.device)

    def check(self) -> Result:
        errors = [
            Conversation(self.library, data).check(data.outputs[0], self.limit)
            if is_decoder(self.job.case.model)
            else check_data_set(self.library, data, self.limit)
            for data in self.data_sets
        ]
        kernels, exporter = len(self.library.graph["kernels"]), self.facts.get("exporter")
        return {"error": max(errors), "limit": self.limit, "kernels": kernels, "exporter": exporter}

    def time(self) -> Result:
        """Each data set, or if the family asks for it a far larger one beside a copy."""
        data_sets, others = self.data_sets, {}
        if rows := self.facts.get("bandwidth_rows"):
            data = timing.with_rows(
                data_sets[0], REHEARSED_ROWS if self.place.is_rehearsal else rows
            )
            moved = sum(array.nbytes for array in data.inputs + data.outputs)
            data_sets, others = [data], {"copy": timing.copier(self.device, moved // 2)}
        self.turns.wait_until_alone()
        return {"sizes": {data.label: self._race(data, others) for data in data_sets}}

    def compare(self, peers: "dict[str, Peer]") -> Result:
        data = self.data_sets[0]
        self.turns.wait_until_alone()
        times = self._race(data, {name: peer.engine for name, peer in peers.items()})
        for name, peer in peers.items():
            error = checked_error(name, [peer.result()], data.outputs, LARGEST_PEER_ERROR)
            times[name] |= {"error": error, "remark": peer.remark}
        return {"times": times}

    def decode(self) -> Result:
        self.turns.wait_until_alone()
        return {"prompts": time_decoding(self.library, self.data_sets, self.facts, self.effort)}

    def _race(self, data: DataSet, others: dict[str, Engine]) -> Result:
        run = GpuRun(self.library, data)
        engines = {"modelc": Engine(run.start, self.device.stream)} | others
        times = take_rounds(self.device, engines, self.effort)
        checked_error("the runs that were timed", run.results(), data.outputs, self.limit)
        return times


def perform(job: Job, place: Workplace) -> Result:
    if job.action == "describe":
        return machine.describe(place)
    if job.action == "make":
        build.write_model(job.case.model, place, Path(job.argument))
        return {}
    turns = Turns(place)
    if job.action in ("tune", "fit"):
        from benchmarks.gpu.pack import tuning

        is_fit = job.action == "fit"
        return tuning.fit_tile_model(place) if is_fit else tuning.tune(job.case, place, turns)
    library = build.need_library(job.case, place)
    if job.action == "sanitize":
        sanitizer.sanitize(job.case, job.argument, place)
        return {}
    if job.action == "scale":
        turns.wait_until_alone()
        model, threads = place.model_folder(job.case.model), int(job.argument)
        return {"times": cpu_scaling.time_threads(model, library, threads, place.is_rehearsal)}
    action: Callable[[GpuCase], Result] = getattr(GpuCase, job.action)
    if job.action == "compare":
        # Before the simulation, whose stand-in for cuBLAS a CUDA build of PyTorch cannot link.
        from benchmarks.gpu.pack.peers import Peers

        peers = getattr(Peers(job.case.model, place, turns), job.argument)()
        action = partial(GpuCase.compare, peers=peers)
    source = library.with_suffix(".cu")
    with simulation(place, source) if place.is_rehearsal else contextlib.nullcontext():
        return action(GpuCase(job, place, turns))


def main(order: str) -> bool:
    try:
        result = perform(*parse_order(order))
    except SkipError as reason:
        result = {"skipped": str(reason)}
    except CheckError as error:
        result = {"failure": str(error)}
    except Exception as error:
        traceback.print_exc()
        result = {"failure": f"{type(error).__name__}: {error}"}
    print(f"\n{RESULT_PREFIX}{json.dumps(result)}", flush=True)
    return "failure" not in result


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1]) else 1)
