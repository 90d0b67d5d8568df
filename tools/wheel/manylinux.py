"""manylinux.py WHEEL FOLDER checks that a wheel needs only what manylinux promises, and tags it so.

`auditwheel repair` would do that, but it holds the symbol versions of libstdc++ against a wheel
even if that brings its own, as this one does.
"""

import platform
import sys
import zipfile
from pathlib import Path

from auditwheel.wheel_abi import get_wheel_elfdata
from auditwheel.wheeltools import InWheelCtx, add_platforms

PLAIN = f"linux_{platform.machine()}"
MANYLINUX = f"manylinux_2_34_{platform.machine()}"


def check(wheel: Path) -> None:
    found = get_wheel_elfdata(None, None, wheel, frozenset())
    for file, references in found.full_external_refs.items():
        if missing := references[MANYLINUX].libs:
            sys.exit(f"error: {file} needs {', '.join(missing)}, which the wheel lacks")
    with zipfile.ZipFile(wheel) as archive:
        bundled = {Path(name).name for name in archive.namelist()}
    symbols = {name: used for name, used in found.versioned_symbols.items() if name not in bundled}
    oldest = found.policies.versioned_symbols_policy(symbols)
    if oldest < found.policies.get_policy_by_name(MANYLINUX):
        sys.exit(f"error: the wheel's symbols need {oldest.name}, not {MANYLINUX}")


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    wheel, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    check(wheel)
    with InWheelCtx(wheel, folder / wheel.name) as contents:
        print(add_platforms(contents, [MANYLINUX], remove_platforms=[PLAIN]))


if __name__ == "__main__":
    main()
