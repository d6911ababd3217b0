"""Parquet files, read in batches and within the limit on unpacking."""

from collections.abc import Iterator
from typing import Any

from rlverdict.readers.content.archive import check_expansion, unpack_limit
from rlverdict.readers.content.base import BATCH_ROWS, Batch, FileContent


class Parquet(FileContent):
    kind = "Parquet"
    place_name = "row"

    def batches(self) -> Iterator[Batch]:
        import pyarrow
        import pyarrow.parquet

        first = 1
        try:
            with self.file.open() as stream:
                table = pyarrow.parquet.ParquetFile(stream)
                for batch in self._within_limit(table):
                    yield Batch(batch.to_pylist(), [*range(first, first + len(batch))])
                    first += len(batch)
                    self.file.reached(
                        self.file.size * (first - 1) // max(table.metadata.num_rows, first - 1, 1)
                    )
        except (pyarrow.ArrowException, OSError, UnicodeError, OverflowError) as error:
            cause = str(error).partition("\n")[0]
            raise self.error(f"the Parquet file is cut off or damaged ({cause})") from None

    def _within_limit(self, table: Any) -> Iterator[Any]:
        """A repeated value takes no room in the declared size, so what is decoded is counted too."""
        # Not the column chunks' metadata: on a damaged file, pyarrow aborts the process there.
        groups = [table.metadata.row_group(index) for index in range(table.num_row_groups)]
        check_expansion(self, sum(max(group.total_byte_size, 8 * group.num_rows) for group in groups))
        # No value is longer than its row group, so this many rows stay within the limit.
        longest = max([1, *(group.total_byte_size for group in groups)])
        unpacked = 0
        for batch in table.iter_batches(min(BATCH_ROWS, unpack_limit(self.file.size) // longest)):
            unpacked += sum(map(_written_out_size, batch.columns))
            check_expansion(self, unpacked)
            yield batch


def _written_out_size(array: Any) -> int:
    """Of this array's rows alone. Arrow's own size takes in the dictionary or buffers that slices share."""
    import pyarrow

    if isinstance(array, pyarrow.DictionaryArray):
        return _written_out_size(array.dictionary_decode())
    if isinstance(array, pyarrow.StringViewArray | pyarrow.BinaryViewArray):
        return _written_out_size(array.cast(pyarrow.large_binary()))
    if isinstance(array, pyarrow.StructArray):
        return sum(map(_written_out_size, array.flatten()))
    if isinstance(array, pyarrow.ListArray | pyarrow.LargeListArray):
        # Not `flatten`, which maps lack.
        return _written_out_size(array.values[array.offsets[0].as_py() : array.offsets[-1].as_py()])
    if isinstance(array, pyarrow.FixedSizeListArray):
        return _written_out_size(array.flatten())
    return int(array.nbytes)
