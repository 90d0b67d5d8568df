"""Keeps what a run prints in results/, under its command, date, commit and machine."""

import datetime
import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TextIO

from benchmarks.commands import CheckError, output_of
from benchmarks.report import describe_machine

RESULTS = Path(__file__).resolve().with_name("results")


class Echo(io.StringIO):
    """Keeps what it is given, and passes it on so that the run can still be watched."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self.stream = stream

    def write(self, text: str) -> int:
        self.stream.write(text)
        self.stream.flush()
        return super().write(text)


def describe_commit() -> str:
    git = ("git", "-C", RESULTS.parents[1])
    try:
        commit = output_of(*git, "rev-parse", "--short", "HEAD").strip()
        changes = output_of(*git, "status", "--porcelain", "--", ":!benchmarks/results")
    except (OSError, CheckError):
        return "not known"
    return f"{commit}, with uncommitted changes" if changes else commit


@contextmanager
def recording(kind: str, command: str, *, built_here: bool) -> Iterator[Path]:
    """Yields where to draw a chart. A run that is interrupted leaves the earlier files alone."""
    whose = "" if built_here else " (of the scripts; `--modelc` named the compiler)"
    facts = {
        "Command": f"`{command}`",
        "Date": datetime.date.today().isoformat(),
        "Commit": describe_commit() + whose,
        "Machine": describe_machine(),
    }
    parts = [f"# Results: {kind}", "\n".join(f"- {name}: {text}" for name, text in facts.items())]
    file, chart = RESULTS / f"{kind}.md", RESULTS / f"{kind}.svg"
    with tempfile.TemporaryDirectory(prefix="modelc-record-") as folder:
        drawn = Path(folder, chart.name)
        with redirect_stdout(Echo(sys.stdout)) as printed:
            yield drawn
        parts.append(printed.getvalue().strip())
        chart.unlink(missing_ok=True)
        if drawn.exists():
            shutil.copyfile(drawn, chart)
            parts.append(f"![modelc's speed-up over each peer]({chart.name})")
    file.write_text("\n\n".join(parts) + "\n")
    print(f"wrote {file}", file=sys.stderr)
