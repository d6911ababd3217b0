"""Text that is not JSON."""

from rlverdict.readers.content.base import FileContent


class Text(FileContent):
    kind = "CSV"
