"""Checks the packed libraries on this machine's GPU, and times them beside PyTorch.

It takes the cases of every part beside its own, and exits with 1 if any is wrong.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
COLUMNS = ["Case", "Error", "Sanitizer", "modelc ms", "Eager ms", "Compiled ms", "Remarks"]
SHARE_OF_COPY_BANDWIDTH = 0.85
LONGEST_SECONDS = 1800
SANITIZER_FOUND_FAULTS = 9


class CaseError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def run_case(*arguments: object, wrapper: tuple[str, ...] = ()) -> dict[str, Any]:
    command = [*wrapper, sys.executable, "-B", str(HERE / "one_case.py"), *map(str, arguments)]
    try:
        run = subprocess.run(
            command, capture_output=True, text=True, check=False, timeout=LONGEST_SECONDS
        )
    except subprocess.TimeoutExpired as error:
        raise CaseError(str(error)) from error
    if run.returncode != 0:
        raise CaseError(
            f"exit code {run.returncode}\n{(run.stdout + run.stderr)[-3000:]}", run.returncode
        )
    return dict(json.loads([line for line in run.stdout.splitlines() if line.startswith("{")][-1]))


def sanitize(case: Path) -> str:
    program = shutil.which("compute-sanitizer") or shutil.which(
        "/usr/local/cuda/bin/compute-sanitizer"
    )
    if not program:
        return "not installed"
    # The checks for races are too slow for a whole network.
    is_family = json.loads((case / "case.json").read_text())["is_family"]
    for tool in ["memcheck", "racecheck", "synccheck"] if is_family else ["memcheck"]:
        wrapper = (program, f"--tool={tool}", f"--error-exitcode={SANITIZER_FOUND_FAULTS}")
        # cuBLAS and PyTorch make calls that are meant to fail.
        run_case("check", case, wrapper=(*wrapper, "--report-api-errors=no"))
    return "clean"


def remarks_on(times: dict[str, Any]) -> str:
    remarks = [times["remark"]] if "remark" in times else []
    if "compiled" in times:
        remarks.append(f"{times['compiled'] / times['modelc']:.2f} times torch.compile's speed")
    if "copy" in times:
        share = times["copy"] / times["modelc"]
        verdict = "meets" if share >= SHARE_OF_COPY_BANDWIDTH else "MISSES"
        remarks.append(f"{share:.0%} of copy bandwidth {verdict} {SHARE_OF_COPY_BANDWIDTH:.0%}")
    return "; ".join(remarks)


def cells_of(
    case: Path, options: argparse.Namespace, machines: set[str], problems: list[str]
) -> list[str]:
    """A step that fails is added to `problems`. Only a wrong result stops the later steps."""
    simulator = [options.simulator.resolve()] if options.simulator else []
    try:
        error = run_case("check", case, *simulator)["error"]
    except CaseError as failure:
        problems.append(str(failure))
        return ["FAILED"] + [""] * (len(COLUMNS) - 2)
    try:
        sanitizer = sanitize(case) if options.sanitizer and not simulator else "-"
    except CaseError as failure:
        sanitizer = "FAULTS" if failure.status == SANITIZER_FOUND_FAULTS else "DID NOT RUN"
        problems.append(f"compute-sanitizer (--no-sanitizer skips it): {failure}")
    try:
        times = run_case("time", case, *simulator) if options.timing else {}
    except CaseError as failure:
        times = {"remark": "TIMING FAILED"}
        problems.append(f"timing: {failure}")
    if "gpu" in times:
        machines.add(f"Timed on {times['gpu']}, with PyTorch {times['torch']}.")
    columns = [
        f"{times[name]:.4f}" if name in times else "-" for name in ("modelc", "eager", "compiled")
    ]
    return [f"{error:.1e}", sanitizer, *columns, remarks_on(times)]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="globs on the cases; default: all")
    parser.add_argument("--no-timing", dest="timing", action="store_false")
    parser.add_argument("--no-sanitizer", dest="sanitizer", action="store_false")
    parser.add_argument("--simulator", type=Path, help="rehearse with libmodelc_simulator.so")
    options = parser.parse_args()
    parts = {HERE, *HERE.parent.glob("part_*")}
    cases = sorted(
        {case for part in parts for name in options.names for case in part.glob(f"cases/{name}")}
    )
    if not cases:
        parser.error("no case matches")

    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    failures, machines = [], set[str]()
    for case in cases:
        problems: list[str] = []
        cells = cells_of(case, options, machines, problems)
        if problems:
            failures.append("\n".join(f"error: {case.name}: {problem}" for problem in problems))
        print("|", " | ".join([case.name, *cells]), "|", flush=True)
    where = "in the simulator, which times nothing" if options.simulator else "on the GPU"
    print(f"\n{len(cases) - len(failures)} of {len(cases)} cases pass {where}.", *machines)
    for failure in failures:
        print(failure, file=sys.stderr)
    return not failures


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
