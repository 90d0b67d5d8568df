"""A job is one action on one case, in a process of its own, so that a fault spoils no other."""

import json
import sys
from dataclasses import asdict, dataclass
from typing import Any

from benchmarks.gpu.pack.cases import Case, Workplace

# What a job measured, or else "failure" or "skipped" with the reason.
Result = dict[str, Any]
RESULT_PREFIX = "result: "


class SkipError(Exception):
    """This machine lacks something that the job needs."""


@dataclass(frozen=True)
class Job:
    action: str
    case: Case
    argument: str = ""

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.action, self.case.name, self.argument]))

    def command(self, place: Workplace) -> list[str]:
        order = json.dumps([asdict(self), asdict(place)])
        return [sys.executable, "-P", "-m", "benchmarks.gpu.pack.one_case", order]


def parse_order(order: str) -> tuple[Job, Workplace]:
    job, place = json.loads(order)
    return Job(**job | {"case": Case(**job["case"])}), Workplace(**place)


def result_in(output: str) -> Result | None:
    lines = [line for line in output.splitlines() if line.startswith(RESULT_PREFIX)]
    return dict(json.loads(lines[-1].removeprefix(RESULT_PREFIX))) if lines else None
