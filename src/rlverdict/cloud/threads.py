"""Share a call that releases the GIL among threads, without ever waiting for one to wake up."""

import os
import threading
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from typing import Any

_Task = tuple[Callable[..., Any], tuple[Any, ...], "SimpleQueue[None]"]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Helpers:
    """A thread pool would do, but its futures cost a tenth of the 200 microseconds that are to be shared."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[_Task] = SimpleQueue()
        self._threads = 0

    def run(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> Any:
        """Make every call, none of which may raise, and return the first one's result."""
        while self._threads < len(calls) - 1:
            self._threads += 1
            threading.Thread(target=self._work, args=(True,), name="rlverdict-step", daemon=True).start()
        finished: SimpleQueue[None] = SimpleQueue()
        for arguments in calls[1:]:
            self._tasks.put((function, arguments, finished))
        result = function(*calls[0])
        self._work(False)  # on a busy machine, or after a fork, nobody else has started on them
        for _ in calls[1:]:
            finished.get()
        return result

    def _work(self, wait: bool) -> None:
        while True:
            try:
                function, arguments, finished = self._tasks.get(wait)
            except Empty:
                return
            try:
                function(*arguments)
            finally:
                finished.put(None)


HELPERS = Helpers()
