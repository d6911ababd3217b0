"""Progress bars, on standard error."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

# A bar that only flashes would cost a small comparison its imports and help nobody.
_QUIET_S = 0.3


@contextmanager
def reading_progress(sources: Sequence[str]) -> Iterator[Callable[[int], None] | None]:
    """Gives the readers' `progress` callback, or None where standard error is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    started, unshown = time.monotonic(), 0
    show: Callable[[int], None] | None = None
    with ExitStack() as stack:

        def advance(size: int) -> None:
            nonlocal show, unshown
            unshown += size
            if show is None and time.monotonic() - started > _QUIET_S:
                show = stack.enter_context(_bar(sources))
            if show:
                show(unshown)
                unshown = 0

        yield advance


@contextmanager
def _bar(sources: Sequence[str]) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeElapsedColumn

    # How much of a folder or a stream will be read is not known beforehand.
    total = sum(map(os.path.getsize, sources)) if all(map(os.path.isfile, sources)) else None
    columns = ("{task.description}", BarColumn(), DownloadColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=total)

        def show(size: int) -> None:
            bar.advance(task, size)
            if bar.finished:
                bar.update(task, description="Judging")

        yield show


@contextmanager
def share_progress(doing: str) -> Iterator[Callable[[float], None]]:
    """For work in the simulator. Gives a callback that takes the share done, from 0 to 1."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Starting (the first run compiles the simulator)", total=None)
        yield lambda share: bar.update(task, description=doing, total=1, completed=share)
