"""In a wheel, this folder is an installed modelc, with bin, include, lib and share.

It is apart from the package `modelc`, so that the command starts without importing NumPy.
"""

import os
import signal
import sys

PREFIX = __path__[0]


def main() -> None:
    """Becomes the compiler."""
    # Python ignores these, and the compiler would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(f"{PREFIX}/bin/modelc", ["modelc", *sys.argv[1:]])
