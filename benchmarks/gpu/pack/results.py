"""The results so far, as JSON, as Markdown and as a log. All three are written after every job."""

import json
import shutil
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.gpu.pack import report
from benchmarks.gpu.pack.jobs import Job
from benchmarks.gpu.pack.runner import Outcome

# Results that differ in one of these cannot be put into one report.
IDENTITY = ["commit", "packed", "gpu"]


class Results:
    """Kept in `work` too, since a borrowed machine may empty `folder` between commands."""

    def __init__(self, name: str, facts: dict[str, Any], folder: Path, work: Path) -> None:
        self.name, self.facts, self.folder, self.work = name, facts, folder, work
        # For each step and job: the job's fields, and once it has ended its "result".
        self.steps: dict[str, dict[str, dict[str, Any]]] = {}
        folder.mkdir(parents=True, exist_ok=True)
        for file in (place / f"{name}.json" for place in (folder, work)):
            if file.exists():
                self._adopt(file)
        log = f"{name}.log"
        if (folder / log).exists() and not (work / log).exists():
            shutil.copyfile(folder / log, work / log)

    def _adopt(self, file: Path) -> None:
        try:
            earlier = json.loads(file.read_text())
            others = [key for key in IDENTITY if earlier["facts"][key] != self.facts[key]]
        except (ValueError, KeyError, TypeError):
            sys.exit(f"error: {file} holds no results of a pack; move it away")
        if others:
            sys.exit(f"error: {file} is from another pack or GPU; move it away")
        for step, entries in earlier["steps"].items():
            known = self.steps.setdefault(step, {})
            known |= {name: known.get(name, {}) | entry for name, entry in entries.items()}

    def plan(self, step: str, jobs: list[Job], again: bool) -> None:
        entries = self.steps.setdefault(step, {})
        for job in jobs:
            if again or job.name not in entries:
                entries[job.name] = asdict(job)

    def is_done(self, step: str, job: Job) -> bool:
        return "result" in self.steps[step][job.name]

    def note(self, step: str, outcome: Outcome) -> None:
        if outcome.result is not None:
            ending = {"result": outcome.result, "seconds": round(outcome.seconds, 1)}
            self.steps[step][outcome.job.name] |= ending
        state = "cut off" if outcome.result is None else report.state_of(outcome.result)
        line = f"{outcome.job.name}: {state} ({outcome.seconds:.0f} s)"
        print(line, flush=True)
        with (self.work / f"{self.name}.log").open("a") as log:
            log.write(f"==== {line}\n{outcome.output.strip()}\n")
        self.save()

    def save(self) -> None:
        log = self.work / f"{self.name}.log"
        texts = {
            "json": json.dumps({"facts": self.facts, "steps": self.steps}, indent=1) + "\n",
            "md": report.render(self.name, self.facts, self.steps),
            "log": log.read_text() if log.exists() else "",
        }
        for place in (self.work, self.folder):
            for suffix, text in texts.items():
                staging = place / f"{self.name}.partial"
                staging.write_text(text)
                staging.replace(place / f"{self.name}.{suffix}")
