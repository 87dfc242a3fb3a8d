"""Takes any iterable of records, a few thousand at a time, with every value exact."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from itertools import chain, islice
from operator import attrgetter
from typing import IO, Any

import polars as pl

from intakt import limits
from intakt.errors import InputError
from intakt.formats.records import write_records
from intakt.schema.batch import PRESENT, SEPARATOR, Batch, Values
from intakt.schema.names import field_names, storable
from intakt.schema.objects import BATCH_BYTES, BATCH_CELLS, BATCH_ROWS, column_of, typed
from intakt.schema.options import Options
from intakt.schema.reading import Reading

FIRST_ROWS = 100  # their size says how many fit a batch
_CONSTANT = {type(None), str, int, bool, float, Decimal, date, datetime, bytes}
_KINDS: dict[type, tuple[str, Callable[[Any], str]]] = {
    int: ("numeric", str),
    Decimal: ("numeric", str),
    float: ("double precision", repr),
    date: ("date", date.isoformat),
}


class _UnfitError(Exception):
    pass


def as_file(items: Iterable[Any], description: Any = None) -> IO[bytes]:
    """`description` is that of a database's cursor, whose rows are plain tuples. The caller closes the file."""
    with ExitStack() as unless_whole:
        file = unless_whole.enter_context(tempfile.TemporaryFile())
        write_records(file, _batches(_records(items, field_names([each[0] for each in description or ()]))))
        unless_whole.pop_all()
    return file


def _records(items: Iterable[Any], names: list[str]) -> Iterator[Mapping[Any, Any]]:
    for item in items:
        if type(item) is dict:
            yield item
        elif (record := _members(item)) is not None:
            yield record
        elif names and isinstance(item, tuple | list):
            yield dict(zip(names, item, strict=True))
        elif isinstance(item, list) or hasattr(item, "to_pylist"):  # a page of them
            yield from _records(item if isinstance(item, list) else item.to_pylist(), [])
        else:
            raise InputError(
                f"a record is a {type(item).__name__}, which has no names for its values. Give dicts, dataclasses, "
                "named tuples or pydantic models."
            )


def _members(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if names := getattr(value, "__struct_fields__", None):
        return {name: getattr(value, name) for name in names}
    if dump := getattr(value, "model_dump", None) or getattr(value, "_asdict", None):
        return dict(dump())
    if hasattr(value, "keys") and hasattr(value, "__getitem__"):  # such as a row of sqlite3
        return dict(zip(field_names(list(value.keys())), value, strict=True))
    return None


def _batches(records: Iterator[Mapping[Any, Any]]) -> Iterator[Batch]:
    done, room = 0, FIRST_ROWS
    while gathered := list(map(_copy, islice(records, room))):
        batch = _batch(gathered, pl.int_range(done + 1, done + len(gathered) + 1, eager=True))
        yield batch
        size = sum(int(values.texts.estimated_size()) for values in batch.columns) + 1
        done += len(gathered)
        room = max(1, min(BATCH_ROWS, BATCH_BYTES * len(gathered) // size, BATCH_CELLS // max(len(batch.columns), 1)))


def _copy(record: Mapping[Any, Any]) -> dict[Any, Any]:
    """A generator may fill one dict or list again and again."""
    if _CONSTANT.issuperset(map(type, record.values())):
        return dict(record)
    try:
        return {key: _plain(value, 1) for key, value in record.items()}
    except _UnfitError:  # it is named with its column
        return dict(record)


def _batch(records: list[dict[Any, Any]], positions: pl.Series) -> Batch:
    keys = dict.fromkeys(chain.from_iterable(records))
    limits.check_columns(len(keys))
    names = {key: storable(str(key)) for key in keys}
    if len(set(names.values())) < len(names):
        raise InputError("two keys of the records differ only in their type. Give each a text of its own.")
    columns = [
        values
        for key, name in names.items()
        for values in _column(name, [each.get(key) for each in records], positions)
    ]
    if any(len(each) < len(keys) for each in records):
        listed = [SEPARATOR.join(["", *map(names.__getitem__, each), ""]) for each in records]
        columns.append(Values(PRESENT, "text", pl.Series(listed, dtype=pl.String)))
    return Batch(positions, columns)


def _column(field: str, values: list[Any], positions: pl.Series) -> list[Values]:
    classes = set(map(type, values)) - {type(None)}
    if len(classes) == 1 and (alike := _alike(field, values, next(iter(classes)))):
        return [alike]
    if not classes <= {str, bool}:
        values = [_checked(field, position, value) for position, value in zip(positions, values, strict=True)]
    reading = Reading(field, Options())
    columns = column_of(field, values, positions, reading)
    for position, reason in (
        row for skips in reading.take_skips() for row in skips.select("position", "reason").rows()
    ):
        raise InputError(f"{field!r} of record {position} cannot be stored ({reason}). Mend it, or give it as bytes.")
    return columns


def _alike(field: str, values: list[Any], class_: type) -> Values | None:
    """The quick way, for the usual types."""
    found = _KINDS.get(class_)
    if class_ is datetime:
        zones = {zone is None for zone in map(attrgetter("tzinfo"), filter(None, values))}
        found = ("timestamp" if zones == {True} else "timestamptz", datetime.isoformat) if len(zones) == 1 else None
    if not found:
        return None
    kind, spell = found
    try:
        texts = pl.Series([None if value is None else spell(value) for value in values], dtype=pl.String)
    except ValueError:  # Python prints no integer of over 4,300 digits
        return None
    return Values(field, kind, texts.replace("nan", "NaN") if class_ is float else texts)


def _checked(field: str, position: int, value: Any) -> Any:
    try:
        return _plain(value, 1)
    except _UnfitError as error:
        raise InputError(f"{field!r} of record {position} has {error}. Give it as text, or leave it out.") from None


def _plain(value: Any, depth: int) -> Any:
    """In the types that a column or JSON can take."""
    if type(value) in _CONSTANT:
        return value
    if type(value).__name__ in ("NaTType", "NAType"):  # of pandas
        return None
    if depth > limits.NESTING:
        raise limits.nested_too_deep()
    if isinstance(value, Enum):
        return _plain(value.value, depth + 1)
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if hasattr(value, "dtype") and hasattr(value, "tolist"):  # of numpy
        return _plain(str(value) if value.dtype.kind in "mM" else value.tolist(), depth + 1)
    if (members := _members(value)) is not None:
        if len(plain := {str(key): _plain(each, depth + 1) for key, each in members.items()}) < len(members):
            raise _UnfitError("keys that differ only in their type")
        return plain
    if isinstance(value, list | tuple | set | frozenset):
        items = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        return [_plain(each, depth + 1) for each in items]
    try:
        typed(value)
    except TypeError:
        if type(value).__module__.partition(".")[0] in ("pathlib", "ipaddress", "pydantic", "pydantic_core"):
            return str(value)
        raise _UnfitError(f"a {type(value).__name__}, which no column can hold") from None
    return value
