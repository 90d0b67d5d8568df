"""Jobs prepare side by side, but one that times has the machine to itself."""

import fcntl
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.gpu.pack.cases import Workplace

# Together they fit into a step. The alarm ends the process, even inside a kernel that hangs.
SECONDS_SHARED, SECONDS_ALONE = 280, 160


class Turns:
    """Starts with a share of the machine, and holds what it has until the process ends."""

    def __init__(self, place: Workplace) -> None:
        self.lock = os.open(Path(place.folder, "machine.lock"), os.O_CREAT | os.O_RDWR)
        self._take(fcntl.LOCK_SH, SECONDS_SHARED)

    def wait_until_alone(self, seconds: int = SECONDS_ALONE) -> None:
        self._take(fcntl.LOCK_EX, seconds)

    def _take(self, kind: int, seconds: int) -> None:
        signal.alarm(0)
        # Linux drops the share before it waits, so two jobs cannot wait for each other.
        fcntl.flock(self.lock, kind)
        signal.alarm(seconds)


@contextmanager
def locked(file: Path) -> Iterator[None]:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
