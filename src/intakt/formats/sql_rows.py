"""The rows of a pull from another database, numbered from 1. See docs/reference/sql-sources.md."""

import json
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import polars as pl

from intakt import limits
from intakt.errors import InputError
from intakt.formats.base import Content, Format
from intakt.formats.typed_rows import Column, typed_batches
from intakt.schema import jsontext
from intakt.schema.batch import Batch, Values
from intakt.schema.names import field_names
from intakt.schema.objects import Typed, column_of
from intakt.schema.reading import Reading
from intakt.schema.types import DECLARED_NUMERIC, MOMENTS, own_type

SUFFIX = ".sqlrows"
VERSION = 2
_DELETED = "\0deleted"


def head_line(columns: list[str], kinds: list[str | None]) -> bytes:
    """A kind is what the source declares, which a column with no value takes too."""
    return _line({"intakt_sqlrows": VERSION, "columns": columns, "types": kinds})


def row_line(values: list[tuple[str, str] | None]) -> bytes:
    """Each value is its kind and its text."""
    return _line(values)


def deletion_line(values: list[tuple[str, str] | None]) -> bytes:
    """The values of the key, and of any version."""
    return _line({"deleted": values})


def end_line(rows: int) -> bytes:
    """It also keeps one pull from being the start of the next, which would pass for a file that grew."""
    return _line({"rows": rows})


class SqlRows(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        with content.open() as stream:
            try:
                head = json.loads(stream.readline(limits.RECORD_BYTES))
                if head["intakt_sqlrows"] not in range(1, VERSION + 1):
                    raise InputError("it was pulled by a newer Intakt. Upgrade this one.")
                names = field_names(head["columns"])
                kinds = zip(names, head.get("types") or [None] * len(names), strict=True)
                columns: dict[str, Column] = {name: partial(_column, kind=kind) for name, kind in kinds}
                for batch in typed_batches({_DELETED: _marks, **columns}, _rows(stream), reading):
                    deleted = batch.columns[0].texts.is_not_null()
                    yield Batch(batch.positions, batch.columns[1:], deleted if deleted.any() else None)
            except (ValueError, TypeError, LookupError):
                raise InputError("it is not a whole pull from a database. Name its format with --format.") from None


def _line(value: object) -> bytes:
    return f"{_encode(value)}\n".encode(errors="backslashreplace")  # for half a surrogate pair, that is JSON's escape


_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def _rows(stream: IO[bytes]) -> Iterator[tuple[list[Any], int]]:
    count = 0
    while (line := stream.readline(limits.RECORD_BYTES + 1)).startswith((b"[", b'{"deleted"')):
        count += 1
        if len(line) > limits.RECORD_BYTES:
            raise limits.record_too_large(count)
        row = json.loads(line.decode())
        yield [None, *row] if isinstance(row, list) else ["true", *row["deleted"]], len(line)
    if line + stream.read(1) != end_line(count):
        raise ValueError


def _marks(field: str, values: list[Any], positions: pl.Series, reading: Reading) -> list[Values]:
    return [Values(field, "boolean", pl.Series(values, dtype=pl.String))]


def _column(field: str, values: list[Any], positions: pl.Series, reading: Reading, *, kind: str | None) -> list[Values]:
    if kind not in (None, DECLARED_NUMERIC) and own_type(kind or "") != kind:
        raise ValueError
    typed = [value and Typed(*value) for value in values]
    for row, value in enumerate(typed):
        if value and value.kind == "jsonb":  # one spelling, and only what jsonb can hold
            try:
                typed[row] = Typed("jsonb", jsontext.dumps(jsontext.loads(value.text)))
            except ValueError as error:
                reason = error.args[0] if isinstance(error, jsontext.UnstorableError) else "not_json"
                reading.skip_value(positions[row], field, reason, value.text)
                typed[row] = None
    columns = column_of(field, typed, positions, reading)
    if any(each.kind in MOMENTS and each.texts.str.starts_with("0000-00-00").any() for each in columns):
        reading.notice(f"{field} has MySQL's zero date, which stands for no date")
    return [columns[0]._replace(kind=kind)] if kind and not any(each.texts.count() for each in columns) else columns
