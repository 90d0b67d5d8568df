"""Finds the processes of an application's replicas, in a Ray that this process has started."""

import time
from typing import Any

import psutil

from benchmarks.commands import CheckError

PATIENCE_SECONDS = 60


def replicas_of(application: str) -> list[Any]:
    title = f"ray::ServeReplica:{application}:"
    return [
        process
        for process in psutil.Process().children(recursive=True)
        if " ".join(process.as_dict(["cmdline"])["cmdline"] or []).startswith(title)
    ]


def wait_for_replicas(application: str, count: int) -> None:
    from ray import serve

    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        [deployment] = serve.status().applications[application].deployments.values()
        if (
            deployment.replica_states == {"RUNNING": count}
            and len(replicas_of(application)) == count
        ):
            return
        time.sleep(0.2)
    raise CheckError(f"a killed replica of {application} was not replaced")
