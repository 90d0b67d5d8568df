"""The pack's __main__.py. It unpacks the rest once, and starts main.py there."""

import fcntl
import hashlib
import os
import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path


def unpack(pack: Path, folder: Path) -> None:
    """By rename, so that a folder which exists is complete."""
    staging = folder.with_suffix(".partial")
    shutil.rmtree(staging, ignore_errors=True)
    with zipfile.ZipFile(pack) as archive:
        archive.extractall(staging)
    with tarfile.open(staging / "compiler.tar.xz", "r|xz") as compiler:
        compiler.extraction_filter = getattr(tarfile, "data_filter", None)
        compiler.extractall(staging / "compiler")
    (staging / "compiler.tar.xz").unlink()
    staging.rename(folder)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("error: the pack needs Python 3.11 or later")
    pack = Path(sys.argv[0]).resolve()
    digest = hashlib.sha256(pack.read_bytes()).hexdigest()[:12]
    home = Path(tempfile.gettempdir(), f"modelc-gpu-{os.getuid()}-{digest}")
    home.mkdir(mode=0o700, exist_ok=True)
    if home.lstat().st_uid != os.getuid():
        sys.exit(f"error: {home} belongs to another user; set TMPDIR")
    files = home / "files"
    with (home / "unpacking").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not files.exists():
            unpack(pack, files)
    paths = [str(files), str(files / "tools/python"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    command = [sys.executable, "-P", "-m", "benchmarks.gpu.pack.main"]
    command += [f"--compiler={files / 'compiler'}", f"--work={home}", *sys.argv[1:]]
    os.execv(sys.executable, command)


if __name__ == "__main__":
    main()
