"""Runs a case's check under compute-sanitizer."""

import re
import shutil
import subprocess

from benchmarks.commands import CheckError
from benchmarks.gpu.pack.cases import Case, Workplace
from benchmarks.gpu.pack.jobs import Job, SkipError, result_in

# How the tool says that it cannot work here, as in some sandboxes and in a rehearsal.
REFUSAL = re.compile(r"Device not supported|terminated before first instrumented API call")
CLEAN = re.compile(r"ERROR SUMMARY: 0 errors|RACECHECK SUMMARY: 0 hazards")


def sanitize(case: Case, tool: str, place: Workplace) -> None:
    if not (program := shutil.which("compute-sanitizer")):
        raise SkipError("compute-sanitizer is not installed")
    # cuBLAS and PyTorch make calls that are meant to fail.
    command = [program, f"--tool={tool}", "--report-api-errors=no", "--print-limit=5"]
    command += Job("check", case).command(place)
    run = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False
    )
    if refusal := REFUSAL.search(run.stdout):
        raise SkipError(f"compute-sanitizer: {refusal[0]}")
    lines = run.stdout.splitlines()
    findings = [line.lstrip("= ") for line in lines if line.startswith("====")]
    result = result_in(run.stdout) or {"failure": f"the check ended with status {run.returncode}"}
    if CLEAN.search(run.stdout) and "failure" not in result:
        return
    print(*(f"  {line}" for line in lines), sep="\n")
    # The first line is the tool's name.
    details = result["failure"] if CLEAN.search(run.stdout) else "\n".join(findings[1:6])
    raise CheckError(f"{tool}: {details or 'it printed no summary'}")
