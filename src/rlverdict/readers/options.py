"""What a caller can tell the readers."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    # The filter, scorer or column to judge. Needed where a file has several.
    metric: str | None = None
    # Columns of a table that do not go by their usual names.
    task_column: str | None = None
    attempt_column: str | None = None
    phase_column: str | None = None
    # Whether attempts keep the start of their input, output and error message.
    keep_text: bool = False
    # Called with the number of bytes just read.
    progress: Callable[[int], None] | None = None
