"""The cache's folders, each with one library, and the locks that let processes share them.

A library is built in a draft folder, which is then renamed. Whoever builds in a folder or uses its
library holds a shared lock on it, and only a folder that nobody holds is removed.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Iterator
from pathlib import Path

from modelc.notes import mark_as_used, most_recently_used

_LOCK = "lock"
_DRAFT = "draft-"
# A draft that is this old, and not held, is what a killed process left.
_ABANDONED_SECONDS = 60


class Hold:
    """Keeps a folder from being removed, for as long as this object lives."""

    def __init__(self, folder: Path) -> None:
        descriptor = os.open(folder / _LOCK, os.O_RDONLY | os.O_CREAT, 0o600)
        weakref.finalize(self, os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        mark_as_used(folder)


def _remove_unless_held(folder: Path) -> None:
    with contextlib.suppress(OSError), (folder / _LOCK).open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)


def _bytes_in(folder: Path) -> int:
    try:
        return sum(file.stat().st_size for file in folder.iterdir())
    except OSError:
        return 0


def _is_abandoned(draft: Path) -> bool:
    try:
        return time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS
    except OSError:
        return False


class Store:
    def __init__(self, folder: Path) -> None:
        self.libraries, self._locks = folder / "libraries", folder / "locks"

    @contextlib.contextmanager
    def build_lock(self, name: str) -> Iterator[None]:
        """Those who would build the same library take turns, so that only the first does."""
        self._locks.mkdir(exist_ok=True)
        # Names share 256 files, which can then stay: removing a lock's file would be a race.
        with (self._locks / name[:2]).open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield
            finally:
                # Closing would not do, if another thread has forked meanwhile.
                fcntl.flock(lock, fcntl.LOCK_UN)

    @contextlib.contextmanager
    def draft(self) -> Iterator[Path]:
        """A new folder, which is removed unless it is published."""
        self.libraries.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=_DRAFT, dir=self.libraries))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def publish(self, draft: Path, name: str) -> bool:
        """Replaces any damaged folder of that name, and fails if that one is held."""
        # A checksum is not taken again while a file's times stay, as they may after a power cut.
        for path in draft.iterdir():
            with path.open("rb") as file:
                os.fsync(file.fileno())
        _remove_unless_held(self.libraries / name)
        try:
            draft.rename(self.libraries / name)
        except OSError:
            return False
        return True

    def trim(self, most_bytes: int) -> None:
        """Keeps the libraries that were used last, up to that size, and any that are held."""
        total = 0
        for folder in most_recently_used(self.libraries):
            if folder.name.startswith(_DRAFT):
                is_unwanted = _is_abandoned(folder)
            else:
                total += _bytes_in(folder)
                is_unwanted = total > most_bytes
            if is_unwanted:
                _remove_unless_held(folder)
