"""Rows that arrive already typed: data frames and mappings in memory."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from rlverdict.readers.content.base import BATCH_ROWS, Batch, Content


class Rows(Content):
    """Mappings, or a pandas, Polars or Arrow table. An iterator is consumed once."""

    kind = "rows"
    place_name = "row"

    def __init__(self, source: Any) -> None:
        super().__init__("the rows")
        self._batches = self._split(self._mappings(source))
        self._first = list(islice(self._batches, 1))

    def batches(self) -> Iterator[Batch]:
        return chain(self._first, self._batches)

    def _mappings(self, source: Any) -> Iterator[Any]:
        if hasattr(source, "itertuples"):
            return _pandas_rows(source)
        if hasattr(source, "iter_rows"):
            return chain(source.iter_rows(named=True))
        if hasattr(source, "to_pylist"):
            slices = (source.slice(start, BATCH_ROWS) for start in range(0, len(source), BATCH_ROWS))
            return chain.from_iterable(part.to_pylist() for part in slices)
        if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
            kind = type(source).__name__
            raise self.error(f"expected a path, an iterable of mappings or a data frame, not {kind}")
        return chain(source)

    def _split(self, rows: Iterator[Any]) -> Iterator[Batch]:
        first = 1
        while batch := list(islice(rows, BATCH_ROWS)):
            for index, row in enumerate(batch):
                if not isinstance(row, Mapping):
                    raise self.error(f"each row must be a mapping, not {type(row).__name__}", first + index)
                batch[index] = {str(key): _plain(value) for key, value in row.items()}
            yield Batch(batch, [*range(first, first + len(batch))])
            first += len(batch)


def _pandas_rows(frame: Any) -> Iterator[dict[str, Any]]:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    for start in range(0, len(frame), BATCH_ROWS):
        part = frame.iloc[start : start + BATCH_ROWS]
        for values in part.astype(object).where(part.notna(), None).itertuples(index=False, name=None):
            yield dict(zip(part.columns, values, strict=True))


def _plain(value: Any) -> Any:
    """NumPy's and PyTorch's scalars and arrays as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value
