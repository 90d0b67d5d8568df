"""Checks and times modelc on this machine's GPU. Run it again to go on where it stopped.

It exits with 1 if a job has failed, and otherwise with 3 if some are left.
"""

import argparse
import contextlib
import datetime
import fcntl
import fnmatch
import json
import math
import os
import signal
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.gpu.pack import cases, report
from benchmarks.gpu.pack.cases import Case, Workplace
from benchmarks.gpu.pack.jobs import Job
from benchmarks.gpu.pack.results import Results
from benchmarks.gpu.pack.runner import Outcome, run_jobs
from benchmarks.gpu.pack.steps import PRECISIONS, STEPS, Phases, Selection

NAME = "modelc-gpu.pyz"
STEP_SECONDS = 450
CORES = len(os.sched_getaffinity(0))
FAILED, UNFINISHED = 1, 3
# What --pack knew: the commit and the time.
ORIGIN = Path(__file__).with_name("origin.json")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"python {NAME}", description=__doc__)
    add = parser.add_argument
    add("steps", nargs="*", metavar="STEP", help=f"default: {' '.join(STEPS)}")
    add("--results", type=Path, default=Path(), metavar="DIR", help="default: this folder")
    add("--minutes", type=float, default=math.inf, help="stop after this long")
    add("--models", nargs="+", metavar="GLOB", help="default: all, or tiny ones in a rehearsal")
    add("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS, help="default: all")
    add("--again", action="store_true", help="also repeat the jobs that have a result")
    add("--jobs", type=int, default=CORES, help="how many run at once; default: one for each core")
    add("--rehearse", action="store_true", help="use the simulator and the CPU, and no GPU")
    add("--work", type=Path, required=True, metavar="DIR", help="where models and libraries go")
    add("--compiler", type=Path, required=True, metavar="PREFIX", help="an installed modelc")
    options = parser.parse_intermixed_args()
    if unknown := [step for step in options.steps if step not in STEPS]:
        parser.error(f"there is no step '{unknown[0]}'; there are {', '.join(STEPS)}")
    if options.jobs < 1 or not options.minutes > 0:
        parser.error("--jobs and --minutes must be positive")
    globs = options.models or (cases.REHEARSED if options.rehearse else cases.MEASURED)
    matches = {glob: fnmatch.filter(cases.EVERY_MODEL, glob) for glob in globs}
    if unknown := [glob for glob, found in matches.items() if not found]:
        parser.error(f"no model matches '{unknown[0]}'; there are {', '.join(cases.EVERY_MODEL)}")
    options.models = list(dict.fromkeys(model for found in matches.values() for model in found))
    return options


def find_toolkit() -> None:
    """Puts nvcc and compute-sanitizer on the PATH. Like modelc, it prefers CUDA_HOME's."""
    home = os.environ.get("CUDA_HOME")
    folders = [home and f"{home}/bin", os.environ.get("PATH"), "/usr/local/cuda/bin"]
    os.environ["PATH"] = os.pathsep.join(filter(None, folders))


def gather_facts(place: Workplace) -> dict[str, Any]:
    """From a job, so that this process never opens the GPU."""
    outcomes: list[Outcome] = []
    run_jobs([Job("describe", Case("", ""))], place, 1, time.monotonic() + 120, outcomes.append)
    facts = outcomes[0].result or {"failure": "the driver does not answer"}
    if "failure" in facts:
        sys.exit(f"error: {facts['failure']}")
    origin = {"commit": "not known", "packed": None}
    return facts | {
        **(json.loads(ORIGIN.read_text()) if ORIGIN.exists() else origin),
        "command": f"python {NAME}" + " --rehearse" * place.is_rehearsal,
        "date": datetime.date.today().isoformat(),
        "is_rehearsal": place.is_rehearsal,
    }


def run_steps(
    plans: dict[str, Phases], place: Workplace, results: Results, width: int, end: float
) -> None:
    for step, phases in plans.items():
        deadline = min(end, time.monotonic() + STEP_SECONDS)
        for phase in phases:
            left = [job for job in phase if not results.is_done(step, job)]
            run_jobs(left, place, width, deadline, partial(results.note, step))


def main() -> int:
    options = parse_options()
    end = time.monotonic() + 60 * options.minutes
    name = "gpu-rehearsal" if options.rehearse else "gpu"
    work = options.work.resolve() / name
    work.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(work / "run.lock", os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(f"error: another run is using {work}")
    find_toolkit()
    place = Workplace(str(options.compiler.resolve()), str(work), "", options.rehearse)
    facts = gather_facts(place)
    place = replace(place, architecture=facts["architecture"])

    chosen = Selection(
        options.models, options.precisions, facts["peers"], place.architecture, CORES
    )
    plans = {step: STEPS[step](chosen) for step in options.steps or STEPS}
    planned = {step: [job for phase in phases for job in phase] for step, phases in plans.items()}
    results = Results(name, facts, options.results, work)
    for step, jobs in planned.items():
        results.plan(step, jobs, options.again)
    results.save()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        run_steps(plans, place, results, options.jobs, end)

    print(
        f"\nWrote {options.results / name}.md, .json and .log. Models and libraries are in {work}."
    )
    states: set[str] = set()
    for step, jobs in planned.items():
        entries = [results.steps[step][job.name] for job in jobs]
        states |= set(report.tally(entries))
        print(f"{step}: {report.describe_tally(entries)}")
    if "not run" in states:
        print("Run it again to go on.")
    return FAILED if "FAILED" in states else UNFINISHED if "not run" in states else 0


if __name__ == "__main__":
    sys.exit(main())
