"""A library's model and context: taking turns at it, ending its runs, and surviving a fork."""

import ctypes as c
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from modelc import abi
from modelc.library import Library
from modelc.stopping import Watcher

# A timeout of 0 means none to the library.
_SHORTEST_TIMEOUT = 1e-9


def call(function: Callable[..., int], *arguments: object) -> None:
    message = abi.Message()
    if status := function(*arguments, message):
        raise abi.ModelError(status, message.value.decode(errors="replace"))


class Deadline:
    def __init__(self, timeout: float) -> None:
        if not timeout >= 0:
            raise ValueError(f"the timeout must be 0 or more seconds, not {timeout}")
        self.timeout = timeout
        self.time = time.monotonic() + timeout

    def seconds_left(self) -> float:
        return min(max(self.time - time.monotonic(), _SHORTEST_TIMEOUT), threading.TIMEOUT_MAX)

    def error(self) -> abi.ModelTimeoutError:
        message = f"the run took longer than its timeout of {self.timeout:g} s"
        return abi.ModelTimeoutError(abi.STOPPED, message)


def _release_with(owner: object, release: Callable[[], None]) -> None:
    # At exit a daemon thread may still be running the model.
    weakref.finalize(owner, release).atexit = False  # type: ignore[misc]


class SharedModel:
    """A ModelcModel: the weights, and on a GPU the kernels. It outlives its contexts."""

    def __init__(self, library: Library, options: abi.ModelOptions) -> None:
        handle = c.c_void_p()
        call(library.api.create_model, c.byref(options), c.byref(handle))
        _release_with(self, lambda: library.api.release_model(handle))
        self.library, self.handle = library, handle


class Context:
    """`handle` is for whoever has the turn. After a fork it is null until `open` is called, unless
    the model has state."""

    def __init__(self, model: SharedModel, threads: int) -> None:
        self.model, self.library, self._threads = model, model.library, threads
        self.handle = handle = c.c_void_p()
        self._start_in_process(threading.main_thread().ident)
        _release_with(self, lambda: model.library.api.release_context(handle))
        _contexts.add(self)
        self.open()

    def _start_in_process(self, main_thread: int | None) -> None:
        self.lock = threading.Lock()
        # Only the main thread handles signals.
        self.main_thread = main_thread
        self._watcher = Watcher()
        options = abi.RunOptions(c.sizeof(abi.RunOptions), poll=self._watcher.callback)
        self.main_thread_options = c.byref(options) if self.library.can_cancel else None

    def open(self) -> None:
        options = abi.ContextOptions(c.sizeof(abi.ContextOptions), self._threads)
        create = self.library.api.create_context
        call(create, self.model.handle, c.byref(options), c.byref(self.handle))

    def leave_to_parent(self) -> None:
        """Called in the child of a fork. A thread that is gone may hold the lock, and an older
        library can neither run nor release the parent's context. One with state can do both."""
        if not self.library.has_state:
            self.handle.value = None
        self._start_in_process(threading.get_ident())

    def turn(self, deadline: Deadline | None) -> AbstractContextManager[object]:
        return self.lock if deadline is None else self._turn_before(deadline)

    @contextmanager
    def _turn_before(self, deadline: Deadline) -> Iterator[None]:
        lock = self.lock
        if not lock.acquire(timeout=deadline.seconds_left()):
            raise deadline.error()
        try:
            yield
        finally:
            lock.release()

    def options_for(self, deadline: Deadline | None, seed: int) -> object:
        options = abi.RunOptions(c.sizeof(abi.RunOptions), seed=seed)
        if self.library.can_cancel:
            if deadline is not None:
                options.timeout_seconds = deadline.seconds_left()
            if threading.get_ident() == self.main_thread:
                options.poll = self._watcher.callback
        elif deadline is not None:
            # An older library can only be stopped after a kernel, by its observer.
            options.observer = self._watcher.callback
            self._watcher.deadline = deadline.time
        return c.byref(options)

    def failure(self, status: int, message: bytes, deadline: Deadline | None) -> BaseException:
        if raised := self._watcher.take_exception():
            return raised
        if status == abi.STOPPED and deadline:
            return deadline.error()
        return abi.ModelError(status, message.decode(errors="replace"))


_contexts: "weakref.WeakSet[Context]" = weakref.WeakSet()


def _after_fork() -> None:
    for context in _contexts:
        context.leave_to_parent()


os.register_at_fork(after_in_child=_after_fork)
