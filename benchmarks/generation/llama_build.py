"""Builds llama-cpp-python for this CPU. A ready-made build may lack its vector instructions."""

import hashlib
import os
import re
import shutil
import sys
from pathlib import Path

from benchmarks.commands import output_of

VERSION = "0.3.38"


def build_folder() -> Path:
    """Named after the CPU's features, since a cache may outlive its machine."""
    features = re.findall(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.M)
    key = hashlib.sha256(features[0].encode()).hexdigest()[:12]
    return Path(os.environ["MODELC_CACHE"], "llama-cpp-python", f"{VERSION}-{key}")


def built_llama_cpp() -> Path:
    """The folder to import it from."""
    folder = build_folder()
    if not folder.exists():
        print(f"Building llama.cpp in {folder}, which takes some minutes", file=sys.stderr)
        # Written by rename, so that a folder which exists is complete.
        staging = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(staging, ignore_errors=True)
        # pip's own cache could hold a wheel that was built for another CPU.
        options = ["--no-deps", "--no-cache-dir", "--no-binary=llama-cpp-python"]
        pip = ["env", "CMAKE_ARGS=-DLLAVA_BUILD=OFF", sys.executable, "-m", "pip"]
        output_of(*pip, "install", *options, "--target", staging, f"llama-cpp-python=={VERSION}")
        staging.rename(folder)
    return folder
