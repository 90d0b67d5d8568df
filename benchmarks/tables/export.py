"""export.py OUT_DIR [GLOB ...] fits and converts the models that OUT_DIR lacks.

It prints the names of all that match.
"""

import shutil
import sys
import warnings
from fnmatch import fnmatch
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from benchmarks.tables import boosted_models, sklearn_models, speed_models


def main(folder: Path, patterns: list[str]) -> None:
    recipes = sklearn_models.pipelines() | sklearn_models.estimators()
    recipes |= boosted_models.recipes() | speed_models.recipes()
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in recipes):
            sys.exit(f"error: no model matches '{pattern}'; there are {', '.join(recipes)}")
    # How well a model fits does not matter here.
    warnings.simplefilter("ignore", ConvergenceWarning)
    # So that sums do not depend on the number of cores.
    threadpool_limits(1)
    for name, recipe in recipes.items():
        if patterns and not any(fnmatch(name, pattern) for pattern in patterns):
            continue
        if not (folder / name).exists():
            # Written by rename, so that a folder which exists is complete.
            staging = folder / f"{name}.partial"
            shutil.rmtree(staging, ignore_errors=True)
            recipe().save(staging)
            staging.rename(folder / name)
        print(name)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
