"""Lets the runs of several threads overlap, on clones of one model."""

import contextlib
import os
import queue
import threading
from pathlib import Path
from typing import Any

from modelc.model import Model

# Each clone has a workspace in the GPU's memory, and a few runs keep a GPU busy.
_MOST_RUNS_ON_A_GPU = 4
# A container's CPU quota and its period, in versions 2 and 1 of cgroups.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def _usable_cpus() -> int:
    cpus = len(os.sched_getaffinity(0))
    for names in _QUOTA_FILES:
        # No quota is "max" or -1.
        with contextlib.suppress(OSError, ValueError):
            text = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in names)
            quota, period = map(int, text.split())
            if quota > 0:
                cpus = min(cpus, max(quota // period, 1))
    return cpus


class Pool:
    """Has at most a model for each CPU, since more runs than that gain nothing from overlapping.
    A run takes the first that is idle, so a clone is made only when all before it are busy."""

    def __init__(self, model: Model, threads: int, is_on_gpu: bool) -> None:
        """`threads` is what the model was loaded with."""
        cpus = _usable_cpus()
        self.first, self._threads = model, threads or cpus
        # Two even on one CPU, so that a short run need not wait for a long one.
        self._size = _MOST_RUNS_ON_A_GPU if is_on_gpu else max(cpus, 2)
        self._models = {0: model}
        self._start_in_process()

    def _start_in_process(self) -> None:
        # The thread that has each model, a signal that one is idle, and the queue of callers.
        users: list[int | None] = [None] * self._size
        self._sharing = users, queue.SimpleQueue[None](), threading.Lock()
        self._process = os.getpid()

    def run(self, inputs: dict[str, Any], seed: int) -> dict[str, Any]:
        if self._process != os.getpid():
            # The threads that had models at the fork are gone.
            self._start_in_process()
        (users, freed, turnstile), caller = self._sharing, threading.get_ident()
        # Or a thread that calls in a loop would take its model back before a waiting one woke.
        with turnstile:
            # Ctrl-C can strike between any two lines, and leave a model marked as this thread's.
            # Taking that one again means that no second is ever lost.
            holder = caller if caller in users else None
            while holder not in users:
                freed.get()
            index = users.index(holder)
            users[index] = caller
        try:
            return (self._models.get(index) or self._add(index)).run(inputs, seed=seed)
        finally:
            users[index] = None
            if freed.empty():
                freed.put(None)

    def _add(self, index: int) -> Model:
        # It shares the CPUs with all before it. So N CPUs get at most N log N threads, not N * N.
        self._models[index] = clone = self.first.clone(max(self._threads // (index + 1), 1))
        return clone
