"""Prints results as Markdown, a row at a time, so that a long run can be watched."""

import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.commands import CheckError

# Makes a row's cells, given a folder for its files.
Row = Callable[[Path], list[str]]


class LimitError(CheckError):
    """A row that was measured and missed a limit. Its cells are still printed."""

    def __init__(self, message: str, cells: list[str]) -> None:
        super().__init__(message)
        self.cells = cells


def describe_machine() -> str:
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)", info, re.MULTILINE)
    vectors = {"avx512f": "AVX-512", "avx2": "AVX2", "asimd": "NEON"}
    widest = [label for flag, label in vectors.items() if flag in info.split()][:1]
    cores = f"{len(os.sched_getaffinity(0))} logical cores"
    return ", ".join([name[1] if name else platform.machine(), cores, *widest])


def memory_cells(memory: dict[str, object]) -> list[str]:
    """The workspace, and its ratio to the peak of live bytes. Dynamic sizes are expressions."""
    workspace, bound = memory["workspace_bytes"], memory["lower_bound_bytes"]
    if not isinstance(workspace, int) or not isinstance(bound, int):
        return ["dynamic", "-"]
    return [f"{workspace:,}", f"{workspace / bound:.2f}" if bound else "-"]


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(columns: list[str]) -> None:
    print_row(["Model", *columns])
    print_row(["---"] + ["---:"] * len(columns))


def print_table(columns: list[str], rows: dict[str, Row]) -> bool:
    """Returns whether every row passed. Failures are explained on stderr after the table."""
    print_header(columns)
    failures = []
    for name, row in rows.items():
        try:
            with tempfile.TemporaryDirectory(prefix="modelc-benchmark-") as folder:
                print_row([name, *row(Path(folder))])
        except CheckError as error:
            blank = ["FAILED"] + [""] * (len(columns) - 1)
            print_row([name, *(error.cells if isinstance(error, LimitError) else blank)])
            failures.append(f"error: {name}: {error}")
    for failure in failures:
        print(failure, file=sys.stderr)
    return not failures
