"""Reads a Parquet file's rows in pieces that fit in memory, however well the file hides their size."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice, repeat
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from intakt import limits
from intakt.formats.columnar.parquet_types import mended, needs_mending
from intakt.formats.damage import damaged
from intakt.schema.arrow import BATCH_BYTES, BATCH_ROWS

WORST_PIECE_BYTES = 32 * limits.MIB
_VALUE_BYTES = 8
_PROBE_ROWS = 256
_SCHEMA_DEPTH = 2 * limits.NESTING + 10  # a list or a map takes two levels


class ParquetRows:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        try:
            self._rows = self._open(coerce_int96_timestamp_unit="ms")
        except (pa.ArrowException, OSError) as error:
            if "too deeply nested" in str(error):
                raise limits.nested_too_deep() from None
            raise
        self._metadata = self._rows.metadata
        self._leaves = [self._rows.schema.column(index) for index in range(self._metadata.num_columns)]
        has_int96 = any(leaf.physical_type == "INT96" for leaf in self._leaves)
        self._nanoseconds = self._open(metadata=self._metadata) if has_int96 else None

    def pieces(self, unpacked_limit: int) -> Iterator[Any]:
        """Record batches. The first is empty, so that a file without rows has its columns."""
        schema = self._rows.schema_arrow
        limits.check_columns(len(schema))
        groups = [self._metadata.row_group(index) for index in range(self._metadata.num_row_groups)]
        sizes = [self._stated_bytes(group) for group in groups]
        if sum(sizes) > unpacked_limit:
            raise limits.unpacks_too_large(unpacked_limit)
        yield self._mended(pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema), None)
        done = 0
        for index, (group, size) in enumerate(zip(groups, sizes, strict=True)):
            if size > 2 * limits.RECORD_BYTES * max(group.num_rows, 1):
                raise limits.record_too_large(done + 1)
            end = done + group.num_rows
            if group.num_rows:
                fitting = min(BATCH_BYTES * group.num_rows // max(size, 1), self._rows_at_worst(index, group))
                for piece in self._group(index, max(1, min(BATCH_ROWS, fitting))):
                    done += len(piece)
                    yield piece
            if done != end:
                raise damaged(
                    "Parquet", f"row group {index + 1} does not hold the {group.num_rows} rows that it states"
                )

    def _open(self, **settings: Any) -> Any:
        return pq.ParquetFile(
            self._file, buffer_size=limits.MIB, pre_buffer=False, page_checksum_verification=True,
            arrow_extensions_enabled=True, schema_depth_limit=_SCHEMA_DEPTH, **settings,
        )  # fmt: skip

    def _group(self, index: int, rows: int) -> Iterator[Any]:
        twins = self._nanoseconds.iter_batches(rows, [index], use_threads=False) if self._nanoseconds else repeat(None)
        return map(self._mended, self._rows.iter_batches(rows, [index], use_threads=False), twins)

    def _mended(self, piece: Any, twin: Any) -> Any:
        if not any(map(needs_mending, self._leaves)):
            return piece
        leaves = iter(self._leaves)
        pairs = zip(piece.columns, (piece if twin is None else twin).columns, strict=True)
        return pa.record_batch([mended(*pair, leaves) for pair in pairs], names=piece.schema.names)

    def _stated_bytes(self, group: Any) -> int:
        """The items of lists count one by one, since a run of any length is a few bytes."""
        chunks = [(leaf, group.column(index)) for index, leaf in enumerate(self._leaves)]
        return sum(
            max(chunk.total_uncompressed_size, chunk.num_values * _VALUE_BYTES if leaf.max_repetition_level else 0)
            for leaf, chunk in chunks
        )

    def _rows_at_worst(self, index: int, group: Any) -> int:
        """How many rows fit if each repeats the widest values."""
        chunks = [group.column(number) for number in range(len(self._leaves))]
        worst = sum(self._width(index, number, chunk) * chunk.num_values for number, chunk in enumerate(chunks))
        return int(WORST_PIECE_BYTES * group.num_rows // max(worst, 1))

    def _width(self, index: int, number: int, chunk: Any) -> int:
        """The longest value that a column can repeat at no cost: from its dictionary, or as a shared prefix."""
        if chunk.physical_type != "BYTE_ARRAY":
            return max(_VALUE_BYTES, int(self._leaves[number].length))
        encodings = " ".join(chunk.encodings)
        if chunk.total_uncompressed_size * chunk.num_values * len(self._leaves) < WORST_PIECE_BYTES:
            return int(chunk.total_uncompressed_size)
        if "DELTA" in encodings:  # pyarrow cannot read these as a dictionary, so the first values stand for the rest
            pieces: Iterator[Any] = islice(self._rows.reader.iter_batches(8, [index], [number], use_threads=False), 32)
        elif "DICTIONARY" in encodings:  # it comes whole with the first value
            pieces = self._listed.reader.iter_batches(_PROBE_ROWS, [index], [number], use_threads=False)
        else:
            return _VALUE_BYTES
        return next(filter(None, (_longest(piece.column(0)) for piece in pieces)), _VALUE_BYTES)

    @cached_property
    def _listed(self) -> Any:
        strings = [number for number, leaf in enumerate(self._leaves) if leaf.physical_type == "BYTE_ARRAY"]
        return self._open(metadata=self._metadata, read_dictionary=strings)


def _longest(array: Any) -> int:
    """The length of the longest string in an array that has one leaf."""
    type_ = array.type
    if isinstance(array, pa.ExtensionArray):
        return _longest(array.storage)
    if pa.types.is_nested(type_):
        return _longest(array.field(0) if pa.types.is_struct(type_) else array.values)
    if pa.types.is_dictionary(type_):
        return _longest(array.dictionary)
    if pa.types.is_decimal(type_):
        return int(type_.byte_width)
    return pc.max(pc.binary_length(array.cast(pa.large_binary()))).as_py() or 0
