"""Lets Python's signal handlers run, and a deadline pass, while a library has the thread."""

import math
import time
import weakref
from collections.abc import Iterator

from modelc import abi


def _answers(watcher: "Watcher") -> Iterator[bool]:
    # A handler would run as a function is entered, before any `try`, and ctypes would swallow what
    # it raised. A generator resumes inside its `try`.
    stops = False
    while True:
        try:
            while True:
                yield stops
                stops = time.monotonic() >= watcher.deadline
        except GeneratorExit:
            return
        except BaseException as error:
            watcher.exception, stops = error, True


class Watcher:
    """`callback` ends the run if a signal's handler raises, or once `deadline` has passed."""

    def __init__(self) -> None:
        self.deadline = math.inf
        self.exception: BaseException | None = None
        answers = _answers(weakref.proxy(self))
        next(answers)
        self.callback = abi.Callback(answers.__next__)

    def take_exception(self) -> BaseException | None:
        exception, self.exception = self.exception, None
        if exception is not None and exception.__traceback__:
            # Whoever cleared the traceback's frames, as unittest does, would end the generator.
            exception.__traceback__ = exception.__traceback__.tb_next
        return exception
