"""What the tests that call the Python package in their own process share."""

import os
import sys
from unittest import mock

from harness import MODELC, ROOT, Workplace

sys.path.insert(0, str(ROOT / "tools/python"))
import modelc


class Foreign:
    """A tensor of some other library."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class PythonWorkplace(Workplace):
    """The package finds the build's compiler, and has an empty cache."""

    def setUp(self):
        super().setUp()
        self.cache = self.folder / "cache/sessions"
        self.set_variables(
            MODELC_COMPILER=MODELC,
            MODELC_CACHE=self.cache.parent,
            MODELC_SESSION_CACHE_MB="",
            PYTHONPATH=ROOT / "tools/python",
        )

    def set_variables(self, **variables):
        self.enterContext(mock.patch.dict(os.environ, {k: str(v) for k, v in variables.items()}))

    def load(self, model, **options):
        return modelc.load(modelc.compile(self.save(model), self.folder / "m.so", **options))
