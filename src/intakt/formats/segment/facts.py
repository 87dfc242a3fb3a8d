"""The fields that come from around a message's value: its topic, key and time, and a tombstone's record."""

from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from intakt.formats.segment.file import Message
from intakt.formats.segment.values import parsed
from intakt.schema.batch import Batch, Values, no_texts
from intakt.schema.names import snake_case, spelled_like
from intakt.schema.objects import batch_of, column_of
from intakt.schema.options import MessageColumns
from intakt.schema.reading import Reading
from intakt.schema.ticks import moment_values
from intakt.schema.types import QUOTED


def fact(name: str, messages: Sequence[Message], received: int, positions: pl.Series, reading: Reading) -> list[Values]:
    if name == "$time":
        times = pl.Series([message.time for message in messages], dtype=pl.Int64).fill_null(received)
        return moment_values(name, times.cast(pl.Int128), positions, reading, per_second=1000, kind="timestamptz")
    if name in ("$partition", "$offset"):
        numbers = pl.Series([getattr(message, name[1:]) for message in messages], dtype=pl.Int64)
        return [Values(name, "bigint", numbers.cast(pl.String))]
    stated: list[Any]
    if name == "$headers":
        stated = [{label: _text_or_bytes(value) for label, value in message.headers or ()} for message in messages]
    elif name == "$key":
        stated = [_key_text(message.key) for message in messages]
    else:
        stated = [getattr(message, name[1:]) for message in messages]
    columns = column_of(name, stated, positions, reading)
    # A first topic or id that looks like a date says nothing of the next.
    return [values._replace(kind="text") if values.kind == QUOTED else values for values in columns]


def tombstones(
    keys: dict[int, bytes | None], wanted: MessageColumns, fields: Collection[str], reading: Reading
) -> Batch:
    """A row for each, with the record's key: the message's key is a JSON object of its fields, or its only one."""
    names = [_field_among(names, fields) or names[0] for names in wanted.key]
    records = []
    for key in map(_text_or_bytes, keys.values()):
        if isinstance(key, str) and isinstance(stated := parsed(key), dict):
            found = [_field_among(each, stated) for each in wanted.key]
            records.append({name: stated[field] for name, field in zip(names, found, strict=True) if field})
        else:
            records.append({names[0]: key} if len(names) == 1 else {})
    return batch_of(list(keys), records, reading)


def absent_fields(wanted: MessageColumns, batch: Batch) -> list[Values]:
    """Empty stand-ins, so that messages without the key are skips, where a file without it would be refused."""
    fields = batch.by_field()
    absent = [names[0] for names in dict.fromkeys((*wanted.key, *wanted.needed)) if not _field_among(names, fields)]
    return [Values(name, QUOTED, no_texts(len(batch))) for name in absent]


def _field_among(names: Sequence[str], fields: Collection[str]) -> str | None:
    spelled = (field for name in names for field in spelled_like(name, fields))
    return next(spelled, None) or next((field for field in fields if snake_case(field) == names[-1]), None)


def _key_text(key: bytes | None) -> str | None:
    """Always text, since any binary key may happen to be UTF-8. No two keys give the same."""
    if key is None:
        return None
    text = _text_or_bytes(key)
    return text if isinstance(text, str) and not text.startswith("\\x") else "\\x" + key.hex()


def _text_or_bytes(value: bytes | None) -> str | bytes | None:
    try:
        return value if value is None or b"\0" in value else value.decode()
    except UnicodeDecodeError:
        return value
