"""Lints or formats the given files, or all of the project's. Run it through tools/dev."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import clang_tidy

ROOT = Path(__file__).resolve().parents[2]
C_FAMILY = {".c", ".cpp", ".h", ".hpp"}
# clang-tidy reads these as C++, so only where a compile_flags.txt supplies CUDA's built-in names.
CUDA = {".cu", ".cuh"}
JAVASCRIPT = {".mjs", ".mts"}


def project_files(folder: Path) -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=folder, text=True).split("\0")
    return [folder / name for name in names if (folder / name).is_file()]


def expand(paths: list[Path]) -> list[Path]:
    files: list[Path] = []
    for path in map(Path.resolve, paths):
        if not path.exists() or not path.is_relative_to(ROOT):
            sys.exit(f"error: {path} is not a file or folder of the project")
        files += project_files(path) if path.is_dir() else [path]
    return sorted(set(files))


def is_shell(file: Path) -> bool:
    with file.open("rb") as stream:
        first_line = stream.readline().rstrip()
    return file.suffix == ".sh" or (first_line.startswith(b"#!") and first_line.endswith(b"sh"))


def run(command: list[str], files: list[Path]) -> bool:
    names = [str(file.relative_to(ROOT)) for file in files]
    return not files or subprocess.run(command + names, cwd=ROOT, check=False).returncode == 0


def with_suffix(files: list[Path], suffixes: set[str]) -> list[Path]:
    return [file for file in files if file.suffix in suffixes]


def check_types(files: list[Path], cache: Path) -> bool:
    """One run per folder: scripts import their neighbours, and folders reuse module names."""
    files = [file for file in files if not file.is_relative_to(ROOT / "test")]
    command = ["mypy", "--no-error-summary", f"--cache-dir={cache}"]
    folders = sorted({file.parent for file in files})
    results = [run(command, [f for f in files if f.parent == folder]) for folder in folders]
    return all(results)


def check_javascript_types(files: list[Path]) -> bool:
    """Of the loader. Tests check the examples, whose imports exist only once they are compiled."""
    flags = ["--noEmit", "--strict", "--checkJs", "--target", "es2023", "--module", "nodenext"]
    return run(["tsc", *flags], [file for file in files if file.is_relative_to(ROOT / "lib")])


def check_cpp(files: list[Path], cache: Path, jobs: int) -> bool:
    # The path names the environment, which also holds the system headers.
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    tool = f"{shutil.which('clang-tidy')} {version}"
    return not files or clang_tidy.check(files, ROOT, cache, jobs, tool)


def reformat(files: list[Path]) -> dict[str, bool]:
    python = with_suffix(files, {".py"})
    return {
        "clang-format": run(["clang-format", "-i"], with_suffix(files, C_FAMILY | CUDA)),
        "ruff check": run(["ruff", "check", "--quiet", "--select=I", "--fix"], python),
        "ruff format": run(["ruff", "format", "--quiet"], python),
        "biome": run(["biome", "format", "--write"], with_suffix(files, JAVASCRIPT)),
    }


def lint(files: list[Path], cache: Path, jobs: int) -> dict[str, bool]:
    python, formatted = with_suffix(files, {".py"}), with_suffix(files, C_FAMILY | CUDA)
    cuda = [file for file in with_suffix(files, CUDA) if clang_tidy.folder_flags(file, ROOT)]
    return {
        "clang-format": run(["clang-format", "--dry-run", "--Werror"], formatted),
        "ruff format": run(["ruff", "format", "--quiet", "--check"], python),
        "ruff check": run(["ruff", "check", "--quiet"], python),
        "mypy": check_types(python, cache / "mypy"),
        "biome": run(["biome", "ci", "--error-on-warnings"], with_suffix(files, JAVASCRIPT)),
        "tsc": check_javascript_types(with_suffix(files, JAVASCRIPT)),
        "shellcheck": run(["shellcheck", "--external-sources"], list(filter(is_shell, files))),
        "clang-tidy": check_cpp(with_suffix(files, C_FAMILY) + cuda, cache / "clang-tidy", jobs),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT])
    parser.add_argument("--format", action="store_true", help="rewrite the files")
    parser.add_argument("--cache", type=Path, default=ROOT / ".cache")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    files = expand(options.paths)
    results = reformat(files) if options.format else lint(files, options.cache, options.jobs)
    if failed := [name for name, passed in results.items() if not passed]:
        sys.exit(f"error: failed: {', '.join(failed)}")
    print(f"{'format' if options.format else 'lint'}: ok")


if __name__ == "__main__":
    main()
