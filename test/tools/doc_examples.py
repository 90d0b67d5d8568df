"""Runs the `console` blocks of a page, and checks that they print what it shows, or makes it so.

A page's blocks share a folder, which has `examples` and `include`. Their `python3` is the one that
runs this script, and can import modelc. A line of `...` stands for any lines, and `...` within a
line for any text; --update leaves a command that matches as it is.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"(?<=```console\n).*?(?=```)", re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def matches(shown, printed):
    lines = [
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in shown.splitlines()
    ]
    return re.fullmatch("".join(lines), printed) is not None


def prepare(folder, modelc):
    """Fills the folder that the commands run in, and sets their environment."""
    for name in ("examples", "include"):
        (folder / name).symlink_to(ROOT / name)
    # A script, since this Python's own folder on the PATH could hide the machine's other tools.
    python = folder / ".bin/python3"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -B "$@"\n')
    python.chmod(0o755)
    os.environ["PATH"] = f"{modelc.resolve().parent}:{python.parent}:{os.environ['PATH']}"
    os.environ["PYTHONPATH"] = str(ROOT / "tools/python")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modelc", type=Path)
    parser.add_argument("page", type=Path)
    parser.add_argument("--update", action="store_true")
    arguments = parser.parse_args()
    commands, stale = [], []

    def run(example):
        command, shown = example.groups()
        commands.append(command)
        result = subprocess.run(
            ["bash", "-o", "pipefail", "-c", f"exec 2>&1; {command}"],
            cwd=folder,
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
        if (result.returncode != 0) != result.stdout.startswith("error: "):
            sys.exit(f"$ {command}\n{result.stdout}exited with {result.returncode}")
        if matches(shown, result.stdout):
            return example[0]
        stale.append(f"$ {command}\n{result.stdout}")
        return stale[-1]

    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder), arguments.modelc)
        page = BLOCK.sub(
            lambda block: COMMAND.sub(run, block[0]), arguments.page.read_text("utf-8")
        )
    if not commands:
        sys.exit(f"{arguments.page} has no example")
    if arguments.update:
        arguments.page.write_text(page, "utf-8")
    elif stale:
        sys.exit(f"{arguments.page} does not show this; --update rewrites it:\n{''.join(stale)}")


if __name__ == "__main__":
    main()
