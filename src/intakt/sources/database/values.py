"""The kind and the text of each value that a driver returns."""

import re
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from functools import partial
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.string import TextLoader

from intakt.schema import jsontext
from intakt.schema.objects import Typed, typed
from intakt.schema.types import QUOTED

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?|\d\d:\d\d:\d\d(?:\.\d+)?")
_EXACT_IN_PSYCOPG = {"bool", "bytea", "float8", "int2", "int4", "int8", "numeric", "oid", "uuid"}
_BEYOND_PYTHON = ("date", "time", "timestamp", "timestamptz")


class _Real(float):
    """A 32-bit float, by its shortest digits."""


class _Json(str):
    __slots__ = ()


def stated(value: Any) -> tuple[str, str] | None:
    """For a database whose columns have types."""
    if value is None:
        return None
    if type(value) is str:
        return "text", value
    if type(value) is int:
        return "numeric", str(value)
    if isinstance(value, _Json):
        return "jsonb", value
    if isinstance(value, list):
        return typed(_nested(value))
    if isinstance(value, datetime) and value.utcoffset() and MINYEAR < value.year < MAXYEAR:
        value = value.astimezone(UTC)  # an old local offset may have seconds
    kind, text = typed(bytes(value) if isinstance(value, memoryview | bytearray) else value)
    return "real" if isinstance(value, _Real) else kind, text


def loosely_stated(value: Any) -> tuple[str, str] | None:
    """For SQLite, where any column may hold whole numbers beside fractions, and times are text."""
    if isinstance(value, float):
        return "numeric", repr(value)
    return (QUOTED, value) if isinstance(value, str) and _ISO.fullmatch(value) else stated(value)


def load_exactly(connection: Any) -> None:
    """psycopg's own way turns a month into 30 days and JSON's numbers into floats, and fails on `infinity`."""
    adapters = connection.adapters
    for type_ in psycopg.postgres.types:
        if type_.name in _BEYOND_PYTHON:
            adapters.register_loader(type_.oid, _MomentLoader)
        elif type_.name not in _EXACT_IN_PSYCOPG:
            adapters.register_loader(type_.oid, _KindLoader if type_.name in _MAKERS else TextLoader)


def _nested(value: Any) -> Any:
    if isinstance(value, list):
        return [_nested(item) for item in value]
    return jsontext.loads(value) if isinstance(value, _Json) else value


_MAKERS: dict[str, Any] = {"float4": _Real, "json": _Json, "jsonb": _Json, "interval": partial(Typed, "interval")}


class _KindLoader(Loader):
    def __init__(self, oid: int, context: Any = None) -> None:
        super().__init__(oid, context)
        self._text, self._make = TextLoader(oid, context), _MAKERS[psycopg.postgres.types[oid].name]

    def load(self, data: Buffer) -> Any:
        return self._make(self._text.load(data))


class _MomentLoader(Loader):
    def __init__(self, oid: int, context: Any = None) -> None:
        super().__init__(oid, context)
        usual: Any = psycopg.adapters.get_loader(oid, self.format)
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> Any:
        try:
            return self._usual.load(data)
        except psycopg.DataError:
            return Typed(psycopg.postgres.types[self.oid].name, bytes(data).decode())
