"""Turns result files, folders, rows and data frames into attempts. One module per format."""

from rlverdict.readers.options import ReadOptions
from rlverdict.readers.registry import Source, read

__all__ = ["ReadOptions", "Source", "read"]
