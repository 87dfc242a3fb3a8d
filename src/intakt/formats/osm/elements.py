"""The one table that both encodings of OpenStreetMap give."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
from msgspec import Struct
from msgspec.structs import astuple

from intakt import limits
from intakt.formats.typed_rows import Column, of_kind, of_ticks, typed_batch
from intakt.schema.batch import Batch, Values
from intakt.schema.objects import BATCH_BYTES, BATCH_ROWS
from intakt.schema.reading import Reading

TYPES = ("node", "way", "relation")


class Element(Struct, gc=False):
    type: str
    id: int
    longitude: str | None = None
    latitude: str | None = None
    tags: dict[str, Any] | None = None
    nodes: list[int] | None = None
    members: list[dict[str, Any]] | None = None
    version: int | None = None
    edited_at: int | None = None
    """Milliseconds since 1970."""
    changeset: int | None = None
    user_id: int | None = None
    user_name: str | None = None


Found = tuple[int, Element, int]
"""An element, between its position and its rough size in bytes."""


def element_batches(found: Iterable[Found], reading: Reading) -> Iterator[Batch]:
    """The last batch may be empty, so a map without elements has its columns."""
    positions: list[int] = []
    rows: list[tuple[Any, ...]] = []
    room = BATCH_BYTES
    for position, element, size in found:
        if size > limits.RECORD_BYTES:
            raise limits.record_too_large(position)
        positions.append(position)
        rows.append(astuple(element))
        room -= size
        if room < 0 or len(rows) >= BATCH_ROWS:
            yield typed_batch(_COLUMNS, rows, pl.Series(positions, dtype=pl.Int64), reading)
            positions, rows, room = [], [], BATCH_BYTES
    yield typed_batch(_COLUMNS, rows, pl.Series(positions, dtype=pl.Int64), reading)


def _plain(kind: str, dtype: type[pl.DataType]) -> Column:
    return lambda field, values, positions, reading: [
        Values(field, kind, pl.Series(values, dtype=dtype).cast(pl.String))
    ]


def _tags(field: str, values: list[Any], positions: pl.Series, reading: Reading) -> list[Values]:
    """Most nodes have no tags, and need not be encoded one by one."""
    (tagged,) = of_kind("jsonb")(field, [tags or None for tags in values], positions, reading)
    is_bare = pl.Series([tags == {} for tags in values], dtype=pl.Boolean)
    return [tagged._replace(texts=tagged.texts.set(is_bare, "{}"))]


def _ids(field: str, values: list[Any], positions: pl.Series, reading: Reading) -> list[Values]:
    return [Values(field, "jsonb", pl.Series([None if ids is None else str(ids) for ids in values], dtype=pl.String))]


_COLUMNS: dict[str, Column] = {
    "type": _plain("text", pl.String),
    "id": _plain("bigint", pl.Int64),
    "longitude": _plain("numeric", pl.String),
    "latitude": _plain("numeric", pl.String),
    "tags": _tags,
    "nodes": _ids,
    "members": of_kind("jsonb"),
    "version": _plain("bigint", pl.Int64),
    "edited_at": of_ticks(1000, "timestamptz"),
    "changeset": _plain("bigint", pl.Int64),
    "user_id": _plain("bigint", pl.Int64),
    "user_name": of_kind("text"),
}
