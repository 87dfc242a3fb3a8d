"""Records from a Python program, with the kind of each value. A position is a record's number.

The file is JSON Lines. Each run of records has a line that names its columns and counts its rows, and then an array of
texts for each row. The last line counts all rows, so that no such file is the start of another.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO

import msgspec
import polars as pl

from intakt.errors import InputError
from intakt.formats.base import Content, Format
from intakt.schema.batch import PRESENT, Batch, Values
from intakt.schema.reading import Reading
from intakt.schema.types import QUOTED, own_type
from intakt.schema.updates import with_fields_listed

VERSION = 1
_ENCODER = msgspec.json.Encoder()


def write_records(file: IO[bytes], batches: Iterable[Batch]) -> None:
    rows = 0
    for batch in batches:
        columns = [[values.field, values.kind] for values in batch.columns]
        file.write(_line({"intakt_records": VERSION, "columns": columns, "rows": len(batch)}))
        texts = [values.texts.to_list() for values in batch.columns]
        file.write(_ENCODER.encode_lines(zip(*texts, strict=True) if texts else [()] * len(batch)))
        rows += len(batch)
    file.write(_line({"rows": rows}))


class Records(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        with content.open() as stream:
            try:
                yield from _batches(stream, lists_fields=bool(reading.options.lists_fields))
            except (ValueError, TypeError, LookupError, pl.exceptions.PolarsError):
                raise InputError("it is not a whole file of records. Name its format with --format.") from None


def _batches(stream: IO[bytes], *, lists_fields: bool) -> Iterator[Batch]:
    rows = 0
    while "columns" in (head := json.loads(stream.readline())):
        if head["intakt_records"] != VERSION:
            raise InputError("it was made by a newer Intakt. Upgrade this one.")
        lines = pl.Series(list(islice(stream, head["rows"])), dtype=pl.Binary).cast(pl.String)
        if any(kind != QUOTED and own_type(kind) != kind for _, kind in head["columns"]):
            raise ValueError
        texts = lines.str.json_decode(pl.List(pl.String))
        columns = [
            Values(field, kind, texts.list.get(number))
            for number, (field, kind) in enumerate(head["columns"])
            if lists_fields or field != PRESENT
        ]
        batch = Batch(pl.int_range(rows + 1, rows + len(lines) + 1, eager=True), columns)
        yield with_fields_listed(batch) if lists_fields else batch
        rows += len(lines)
    if head["rows"] != rows or stream.read(1):
        raise ValueError


def _line(value: object) -> bytes:
    return f"{json.dumps(value)}\n".encode()
