"""Reads an ORC file's rows in pieces that fit in memory, with timestamps of any year."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import IO, Any

import polars as pl
import pyarrow as pa
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from pyarrow import orc

from intakt import environment, limits
from intakt.errors import InputError
from intakt.formats.damage import damaged, refusing_damage
from intakt.schema.arrow import BATCH_BYTES
from intakt.schema.arrow_scalars import wide_timestamps
from intakt.schema.ticks import NANOSECONDS

PIECE_ROWS = 8192
_FAR_TIMESTAMP = "out of range for nanosecond"
# Field numbers in the Protobuf message at the file's end.
_FOOTER, _TYPES, _STATISTICS, _KIND, _VALUE_COUNT = 2, 4, 7, 1, 1
_TOTAL_LENGTHS = {4: 3, 8: 1}  # of strings, and of binary values
_STRUCT = 12


def orc_pieces(file: IO[bytes], unpacked_limit: int) -> Iterator[Any]:
    """Record batches. The first is empty, so that a file without rows has its columns."""
    if not Path("/usr/share/zoneinfo/UTC").exists():  # ORC's library needs the writer's zone, and looks only there
        environment.set_default("TZDIR", str(files("tzdata") / "zoneinfo"))
    rows = orc.ORCFile(file)
    with refusing_damage("ORC", DecodeError, TypeError):
        footer = _last(rows.reader.serialized_file_tail(), _FOOTER, b"")
        root = _last(_all(footer, _TYPES)[0], _KIND, 0)
        size = sum(map(_stated_bytes, _all(footer, _STATISTICS)))
    if root != _STRUCT:
        raise InputError("its rows are bare values with no column names. Export it with a struct as the root type.")
    limits.check_columns(len(rows.schema))
    if max(size, rows.nrows) > unpacked_limit:
        raise limits.unpacks_too_large(unpacked_limit)
    if size > 2 * limits.RECORD_BYTES * max(rows.nrows, 1):
        raise limits.record_too_large(1)
    yield pa.record_batch([pa.nulls(0, field.type) for field in rows.schema], schema=rows.schema)
    done = 0
    for piece in _pieces(file, rows, max(1, min(PIECE_ROWS, BATCH_BYTES * rows.nrows // max(size, 1)))):
        piece.validate()
        done += len(piece)
        yield piece
    if done != rows.nrows:
        raise damaged("ORC", f"it states {rows.nrows} rows and holds {done}")


def _pieces(file: IO[bytes], rows: Any, piece_rows: int) -> Iterator[Any]:
    done = 0
    try:
        for piece in rows.iter_batches(piece_rows):
            yield piece
            done += len(piece)
    except pa.ArrowInvalid as error:
        if _FAR_TIMESTAMP not in str(error):
            raise
        yield from _pieces_with_far_timestamps(file, rows, piece_rows, done)


def _pieces_with_far_timestamps(file: IO[bytes], rows: Any, piece_rows: int, done: int) -> Iterator[Any]:
    """pyarrow refuses the years outside 1677 to 2262, and 9999 is common. The slower pyorc reads those columns."""
    import pyorc

    class AsNanoseconds:
        @staticmethod
        def from_orc(seconds: int, nanoseconds: int, timezone: object) -> Any:
            return seconds * NANOSECONDS + nanoseconds

        to_orc = None  # pyorc asks for it even to read

    schema = rows.schema
    timed = [index for index, field in enumerate(schema) if pa.types.is_timestamp(field.type)]
    others = [index for index in range(len(schema)) if index not in timed]
    try:
        with refusing_damage("ORC", pyorc.ParseError, RuntimeError):
            times: Any = pyorc.Reader(file, column_indices=timed, converters={pyorc.TypeKind.TIMESTAMP: AsNanoseconds})
            times.seek(done)
            for piece in rows.iter_batches(piece_rows, columns=others):
                unread, done = piece.slice(min(done, len(piece))), max(0, done - len(piece))
                if len(unread):
                    columns = dict(zip(others, unread.columns, strict=True))
                    for index, ticks in zip(timed, zip(*times.read(len(unread)), strict=True), strict=True):
                        columns[index] = wide_timestamps(pl.Series(ticks, dtype=pl.Int128), schema.field(index).type)
                    yield pa.record_batch([columns[index] for index in sorted(columns)], names=schema.names)
    except pa.ArrowInvalid as error:
        if _FAR_TIMESTAMP not in str(error):
            raise
        raise InputError(
            "a nested value holds a timestamp outside the years 1677 to 2262, which cannot be read from ORC. "
            "Export that timestamp as a column of its own, or the file as Parquet."
        ) from None


def _stated_bytes(statistics: bytes) -> int:
    """What one column decodes to, by its writer's account. Lengths are stored doubled, to make room for a sign."""
    lengths = sum(_last(_last(statistics, part, b""), total, 0) // 2 for part, total in _TOTAL_LENGTHS.items())
    return int(lengths + _last(statistics, _VALUE_COUNT, 0))


def _all(message: bytes, number: int) -> list[Any]:
    return [field.data for field in UnknownFieldSet(Empty.FromString(message)) if field.field_number == number]


def _last(message: bytes, number: int, default: Any) -> Any:
    return [default, *_all(message, number)][-1]
