"""Small facts that the cache keeps between processes. Any may be lost, at the cost of time."""

import contextlib
import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

# Each takes a block of the disk, and a model needs six or more.
_MOST_NOTES = 5000


def name_for(key: object) -> str:
    """A file name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()


def mark_as_used(path: Path) -> None:
    # A cache that is read-only still serves.
    with contextlib.suppress(OSError):
        os.utime(path)


def most_recently_used(folder: Path) -> list[Path]:
    """Other processes may be removing these."""
    times = {}
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            times[path] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


class Notes:
    """Maps keys to values, both of which JSON can hold."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: object) -> Any:
        path = self._folder / name_for(key)
        try:
            value = json.loads(path.read_bytes())
        except (OSError, ValueError):
            return None
        mark_as_used(path)
        return value

    def put(self, key: object, value: object) -> None:
        with contextlib.suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=self._folder, delete=False) as file:
                json.dump(value, file)
            Path(file.name).replace(self._folder / name_for(key))
            for path in most_recently_used(self._folder)[_MOST_NOTES:]:
                path.unlink(missing_ok=True)
