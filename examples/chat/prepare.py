"""From a Hugging Face model to a compiled library. Both steps are cached."""

import hashlib
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub  # type: ignore[import-not-found]


def cache_folder(*key: object) -> Path:
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:12]
    return Path(os.environ["MODELC_CACHE"], "chat", digest)


def version_of(file: Path) -> tuple[Path, int, int]:
    return file.resolve(), file.stat().st_size, file.stat().st_mtime_ns


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yields a folder that is renamed once it is complete."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (staging := Path(scratch, "staging")).mkdir()
        yield staging
        if not folder.exists():
            staging.rename(folder)


def run_step(purpose: str, *command: str | Path) -> None:
    """Shows what the command printed only if it fails."""
    print(f"{purpose}...", file=sys.stderr)
    run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if run.returncode != 0:
        last_lines = (run.stdout + run.stderr).decode(errors="replace").splitlines()[-8:]
        sys.exit("\n".join([*last_lines, f"error: {purpose} failed"]))


def built_int4(name: str) -> Path:
    """The folder of onnxruntime-genai's builder, for a name on Hugging Face or a local folder."""
    is_local = Path(name).is_dir()
    if not is_local and name.startswith((".", "/")):
        sys.exit(f"error: {name} is not a folder")
    if is_local and Path(name, "genai_config.json").exists():
        return Path(name)
    files = sorted(filter(Path.is_file, Path(name).iterdir())) if is_local else []
    folder = cache_folder(sys.prefix, [version_of(file) for file in files] or name)
    if not folder.exists():
        # Run as a script, since the package's native part may not load beside PyTorch's.
        package = importlib.util.find_spec("onnxruntime_genai")
        assert package and package.origin
        builder = Path(package.origin).with_name("models") / "builder.py"
        has_token = huggingface_hub.get_token() is not None
        with filling(folder) as staging:
            options = ["-i" if is_local else "-m", name, "-p", "int4", "-e", "cpu"]
            options += ["-o", str(staging), "-c", str(staging.with_name("downloads"))]
            options += ["--extra_options", f"hf_token={str(has_token).lower()}"]
            # A cache that evicts could not be truncated to an earlier turn.
            options += ["windowed_kv_cache=false"]
            run_step(f"Converting {name} to int4", sys.executable, builder, *options)
    return folder


def compiled(compiler: Path, model: Path, context: int) -> Path:
    options = ["--state", "past_key_values.*=present.*", "--last-token", "logits"]
    options += ["--dim", f"past_sequence_length=0..{context}"]
    # The library uses all of this CPU's instructions.
    cpu = re.findall(r"^(?:flags|Features).*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[:1]
    folder = cache_folder(version_of(compiler), version_of(model), options, cpu)
    if not folder.exists():
        with filling(folder) as staging:
            run_step("Compiling", compiler, "compile", model, "-o", staging / "model.so", *options)
    return folder / "model.so"
