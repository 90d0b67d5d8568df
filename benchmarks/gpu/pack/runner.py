"""Runs jobs side by side, until a deadline."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.gpu.pack.cases import Workplace, is_decoder
from benchmarks.gpu.pack.jobs import Job, Result, result_in

POLL_SECONDS = 0.02
KEPT_OUTPUT_BYTES = 12_000


@dataclass(frozen=True)
class Outcome:
    job: Job
    # None if the job was cut off.
    result: Result | None
    output: str
    seconds: float


class Process:
    def __init__(self, job: Job, place: Workplace, width: int) -> None:
        self.job, self.started = job, time.monotonic()
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        # Jobs fill the cores, except the two that compute a large decoder's logits.
        threads = str(max(width // 2, 1) if is_decoder(job.case.model) else 1)
        settings = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], threads)
        settings |= {"TORCHINDUCTOR_COMPILE_THREADS": "1", "PYTHONUNBUFFERED": "1"}
        settings |= {"PYTHONFAULTHANDLER": "1", "HF_HUB_OFFLINE": "1"}
        self.process = subprocess.Popen(
            job.command(place),
            stdin=subprocess.DEVNULL,
            stdout=self.output,
            stderr=subprocess.STDOUT,
            env=os.environ | settings,
            process_group=0,
        )

    def end(self) -> Outcome:
        """Also ends what the job started, such as nvcc."""
        status = self.process.poll()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        with self.output as file:
            file.seek(0)
            output = file.read().decode(errors="replace")
        result = None if status is None else result_of(status, output)
        seconds = time.monotonic() - self.started
        return Outcome(self.job, result, output[-KEPT_OUTPUT_BYTES:], seconds)


def result_of(status: int, output: str) -> Result:
    result = result_in(output)
    if result is not None and (status == 0 or "failure" in result):
        return result
    if status == -signal.SIGALRM:
        return {"failure": "it took longer than a job may"}
    ending = signal.strsignal(-status) if status < 0 else f"exit code {status}"
    return {"failure": f"its process ended with: {ending}"}


def run_jobs(
    jobs: list[Job], place: Workplace, width: int, deadline: float, note: Callable[[Outcome], None]
) -> None:
    """Starts them in order, `width` at a time. `deadline` is by time.monotonic."""
    waiting, running = list(jobs), list[Process]()
    try:
        while (waiting or running) and time.monotonic() < deadline:
            while waiting and len(running) < width:
                running.append(Process(waiting.pop(0), place, width))
            time.sleep(POLL_SECONDS)
            for process in [p for p in running if p.process.poll() is not None]:
                running.remove(process)
                note(process.end())
    finally:
        for outcome in [process.end() for process in running]:
            note(outcome)
