"""Measures how fast this machine's threads can read memory."""

import contextlib
import ctypes as c
import mmap
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.commands import output_of

# Far more than any cache holds.
BYTES = 2**30
PAGE = 4096
STREAMS = (1, 2, 3, 4, 6, 8)
PASSES = 3


class Bandwidth:
    def __init__(self, folder: Path) -> None:
        source, library = Path(__file__).with_name("read_memory.c"), folder / "read_memory.so"
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        output_of(os.environ.get("CC", "cc"), *flags, source, "-o", library)
        self.read = c.CDLL(str(library)).readMemory
        self.read.argtypes = (c.c_void_p, c.c_size_t, c.c_size_t)
        memory = mmap.mmap(-1, BYTES, mmap.MAP_PRIVATE)
        # A kernel without huge pages has none for the engines either.
        with contextlib.suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
        self.buffer = np.frombuffer(memory, np.uint64)
        # Pages that were never written, or that are equal, may all be one page.
        self.buffer[:: PAGE // 8] = np.arange(1, BYTES // PAGE + 1)

    def bytes_per_second(self, threads: int) -> float:
        """With the number of streams that suits this CPU best."""
        with ThreadPoolExecutor(threads) as pool:
            return max(
                statistics.median(self._one_pass(pool, threads, streams) for _ in range(PASSES))
                for streams in STREAMS
            )

    def _one_pass(self, pool: ThreadPoolExecutor, threads: int, streams: int) -> float:
        part = BYTES // (threads * streams * PAGE) * streams * PAGE
        addresses = [self.buffer.ctypes.data + thread * part for thread in range(threads)]
        start = time.perf_counter()
        list(pool.map(lambda address: self.read(address, part, streams), addresses))
        return threads * part / (time.perf_counter() - start)
