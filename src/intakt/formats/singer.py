"""One stream of a Singer tap: its SCHEMA and RECORD messages, as the tap wrote them. A position is a line."""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from typing import IO, Any

import polars as pl

from intakt import limits
from intakt.errors import InputError
from intakt.formats.base import Content, Format
from intakt.schema import jsontext
from intakt.schema.batch import Batch, Values, no_texts
from intakt.schema.objects import Typed, batches_of
from intakt.schema.reading import Reading
from intakt.schema.types import DECLARED_NUMERIC

SUFFIX = ".singer"
DELETED_AT = "_sdc_deleted_at"
_FORMATS = {"date-time": "timestamptz", "date": "date", "time": "time", "singer.decimal": "numeric"}
_TYPES = {
    "integer": "bigint",
    "number": "numeric",
    "boolean": "boolean",
    "string": "text",
    "object": "jsonb",
    "array": "jsonb",
}
_NUMBER = r"-?[0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?"
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"


class SingerStream(Format):
    def read(self, content: Content, reading: Reading) -> Iterator[Batch]:
        kinds: dict[str, str | None] = {}
        keys: list[str] = []
        with content.open() as stream:
            for batch in batches_of(_records(stream, kinds, keys, reading), reading):
                marks = (
                    batch.texts().get_column(DELETED_AT, default=None)
                    if keys and DELETED_AT in batch.by_field()
                    else None
                )
                deleted = marks.is_not_null() if marks is not None and marks.count() else None
                yield Batch(batch.positions, _as_declared(batch, kinds), deleted)
        none = Batch(pl.Series(dtype=pl.Int64), [])
        yield Batch(none.positions, _as_declared(none, kinds))

    def describe(self, position: int) -> str:
        return f"line {position}"

    def original(self, content: Content, reading: Reading, position: int) -> str | None:
        with content.open() as stream:
            return next((line.decode().rstrip() for number, line in enumerate(stream, 1) if number == position), None)


def _records(
    stream: IO[bytes], kinds: dict[str, str | None], keys: list[str], reading: Reading
) -> Iterator[tuple[int, dict[str, Any], int]]:
    for number, line in enumerate(iter(lambda: stream.readline(limits.RECORD_BYTES + 1), b""), 1):
        if len(line) > limits.RECORD_BYTES:
            raise limits.record_too_large(number)
        try:
            message = jsontext.loads(line.decode())
            if message["type"].upper() == "SCHEMA":
                properties = message["schema"].get("properties") or {}
                kinds |= {field: _kind(schema) for field, schema in properties.items()}
                keys[:] = message.get("key_properties") or ()
                continue
            record = dict(message["record"])
        except (ValueError, TypeError, LookupError, AttributeError):
            raise InputError(f"its line {number} is no SCHEMA or RECORD of Singer. Check the tap.") from None
        for field, value in record.items():
            if isinstance(value, str) and (read := _READERS.get(kinds.get(field))):
                try:
                    record[field] = read(value)
                except ValueError:
                    record[field] = None
                    if value:
                        reading.skip_value(number, field, "not_as_declared", value)
        yield number, record, len(line)


def _kind(schema: Any) -> str | None:
    """None where the schema allows several."""
    kinds = set()
    for each in schema.get("anyOf") or schema.get("oneOf") or [schema] if isinstance(schema, dict) else [{}]:
        types = each.get("type") or ["any"]
        for type_ in {types} if isinstance(types, str) else set(types) - {"null"}:
            if type_ != "null":
                kinds.add((type_ == "string" and _FORMATS.get(each.get("format"))) or _TYPES.get(type_))
    return "numeric" if kinds == {"bigint", "numeric"} else kinds.pop() if len(kinds) == 1 else None


def _as_declared(batch: Batch, kinds: dict[str, str | None]) -> list[Values]:
    """In the schema's order. A column with no value has its declared type too."""
    fields, columns = batch.by_field(), []
    for field in {**kinds, **fields}:
        found, kind = [values for values in fields.get(field, []) if values.texts.count()], kinds.get(field)
        if kind and not found:
            found = [Values(field, DECLARED_NUMERIC if kind == "numeric" else kind, no_texts(len(batch)))]
        columns += found or fields.get(field, [])
    return columns


def _integer(text: str) -> Typed:
    is_small = re.fullmatch(r"-?[0-9]{1,19}", text) and abs(int(text)) < 2**63
    return Typed("bigint", text) if is_small else _number(text)


def _number(text: str) -> Typed:
    if not isinstance(text, jsontext.Number) and not re.fullmatch(_NUMBER, text):
        raise ValueError
    return Typed("numeric", text)


def _moment(text: str) -> Typed:
    """A time with no zone keeps none, whatever the schema says."""
    if re.fullmatch(_DAY, text):
        return Typed("date", date.fromisoformat(text).isoformat())
    if not re.match(_DAY, text):
        raise ValueError
    return Typed("timestamptz" if datetime.fromisoformat(text.upper()).tzinfo else "timestamp", text.upper())


def _time(text: str) -> Typed:
    return Typed("text" if time.fromisoformat(text).tzinfo else "time", text)


_READERS: dict[str | None, Callable[[str], Typed]] = {
    "bigint": _integer,
    "numeric": _number,
    "timestamptz": _moment,
    "date": _moment,
    "time": _time,
    "text": lambda text: Typed("text", text),
}
