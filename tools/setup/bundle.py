"""bundle.py BUILD PREFIX ENVIRONMENT installs a build so that it needs nothing but glibc.

The libraries that it takes from the conda environment are copied, with their licences.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

DEPENDENCIES = Path("lib/modelc/deps")
# These are compiled or linked in, so the loader does not list them.
BUILT_IN = {"cli11", "dlpack", "libboost-headers", "lld", "nlohmann_json"}
BUILT_IN |= {"rust-std-wasm32-unknown-unknown"}


def needed_by(binary: Path, environment: Path) -> set[Path]:
    listing = subprocess.check_output(["ldd", binary], text=True)
    found = {Path(path) for path in re.findall(r"=> (/.*) \(0x", listing)}
    return {path for path in found if path.resolve().is_relative_to(environment)}


def copy_library(library: Path, copy: Path, environment: Path) -> None:
    if match := re.fullmatch(r"libicudata\.so\.(\d+)", library.name):
        # LLVM links libxml2 for Windows manifests, and that links ICU. modelc calls neither, so an
        # empty table stands in for 30 MB.
        source = f"const char icudt{match[1]}_dat[64] = {{0}};"
        command = [f"{environment}/bin/clang", "--no-default-config", "-fuse-ld=lld", "-nostdlib"]
        options = ["-shared", f"-Wl,-soname,{library.name}", "-x", "c", "-", "-o", str(copy)]
        subprocess.run([*command, *options], input=source, text=True, check=True)
    else:
        strip = environment / "bin/strip"
        subprocess.run([strip, "--strip-unneeded", library, "-o", copy], check=True)


def set_search_path(cmake: Path, binary: Path, folder: Path) -> None:
    """Replaces the environment's path, which its compiler writes into all that it links."""
    relative = os.path.relpath(folder, binary.parent)
    with tempfile.NamedTemporaryFile("w", suffix=".cmake") as script:
        script.write(f"file(RPATH_SET FILE [[{binary}]] NEW_RPATH [[$ORIGIN/{relative}]])\n")
        script.flush()
        subprocess.run([cmake, "-P", script.name], check=True, stdout=subprocess.DEVNULL)


def copy_licenses(package: dict[str, Any], environment: Path, folder: Path) -> None:
    texts = [environment / name for name in package["files"] if name.startswith("share/licenses/")]
    texts += Path(package["extracted_package_dir"], "info/licenses").rglob("*")
    if not texts:
        sys.exit(
            f"error: the package cache no longer has the licence of {package['name']}; "
            f"delete {environment}, so that it is made again"
        )
    folder.mkdir(parents=True, exist_ok=True)
    for text in filter(Path.is_file, texts):
        copy = folder / text.name
        shutil.copyfile(text, folder / f"{text.parent.name}-{text.name}" if copy.exists() else copy)


def add_licenses(libraries: set[Path], environment: Path, folder: Path) -> None:
    names = {str(library.resolve().relative_to(environment)) for library in libraries}
    records = (
        json.loads(file.read_text()) for file in sorted(environment.glob("conda-meta/*.json"))
    )
    index = ["modelc includes these packages. Their conda-forge recipes name their sources.\n"]
    for package in records:
        if package["name"] in BUILT_IN or names.intersection(package["files"]):
            copy_licenses(package, environment, folder / package["name"])
            index.append(f"{package['name']} {package['version']}: {package['license']}")
        elif package["name"].startswith("ld_impl_"):
            # GCC's libraries bring only their exception to the GPL, and the linker has its text.
            text = Path(package["extracted_package_dir"], "info/licenses/COPYING3")
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, folder / "GPL-3.0")
    (folder / "README").write_text("\n".join(index) + "\n")


def install(build: Path, staging: Path, environment: Path) -> None:
    cmake, bundled = environment / "bin/cmake", staging / DEPENDENCIES
    command = [cmake, "--install", build, "--prefix", staging, "--component=Unspecified"]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    binaries = [staging / "bin/modelc", *staging.glob("lib/**/*.so")]
    # What --backend dnnl links models with.
    libraries = set(environment.glob("lib/libdnnl.so.?"))
    for binary in [*binaries, *libraries]:
        libraries |= needed_by(binary, environment)
    bundled.mkdir(parents=True)
    for library in libraries:
        copy_library(library, bundled / library.name, environment)
    for binary in binaries:
        set_search_path(cmake, binary, bundled)
    add_licenses(libraries, environment, staging / "share/doc/modelc/licenses")


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    build, prefix, environment = (Path(argument).resolve() for argument in sys.argv[1:])
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        # Renaming files into place lets an earlier install that is running go on.
        with tempfile.TemporaryDirectory(dir=prefix) as staging:
            install(build, Path(staging), environment)
            for file in [file for file in Path(staging).rglob("*") if file.is_file()]:
                destination = prefix / file.relative_to(staging)
                destination.parent.mkdir(parents=True, exist_ok=True)
                file.replace(destination)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: cannot install into {prefix}: {error}")


if __name__ == "__main__":
    main()
