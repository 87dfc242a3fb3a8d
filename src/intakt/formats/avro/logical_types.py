"""What Avro's primitive and logical types mean. One that is unknown or invalid is read as the type beneath it."""

from collections.abc import Callable, Mapping
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

import pyarrow as pa

from intakt import limits
from intakt.formats.typed_rows import Column, of_arrow_type, of_kind, of_ticks, one_moment, one_real
from intakt.schema.objects import Typed
from intakt.schema.ticks import NANOSECONDS, packed_duration_text, time_text

_EXACT = Context(prec=MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)
_UNITS = {"millis": 10**3, "micros": 10**6, "nanos": 10**9}


class Meaning(NamedTuple):
    column: Column
    """Makes a column of values as they are on the wire."""
    convert: Callable[[Any], Any] | None = None
    """Makes one such value fit to stand in JSON, or among values of other types."""


_PLAIN = {
    "null": Meaning(of_arrow_type(pa.null())),
    "boolean": Meaning(of_arrow_type(pa.bool_())),
    "int": Meaning(of_arrow_type(pa.int64())),
    "long": Meaning(of_arrow_type(pa.int64())),
    "float": Meaning(of_arrow_type(pa.float32()), one_real),
    "double": Meaning(of_arrow_type(pa.float64())),
    "bytes": Meaning(of_arrow_type(pa.large_binary())),
    "fixed": Meaning(of_arrow_type(pa.large_binary())),
    "string": Meaning(of_kind("text")),
    "enum": Meaning(of_kind("text")),
}


def meaning(schema: Mapping[str, Any]) -> Meaning:
    base, logical = schema["type"], str(schema.get("logicalType"))
    family, _, unit = logical.rpartition("-")
    if base == "int" and logical == "date":
        return _moment(1, "date")
    if base == "long" and family in ("timestamp", "local-timestamp") and unit in _UNITS:
        return _moment(_UNITS[unit], "timestamptz" if family == "timestamp" else "timestamp")
    if base in ("int", "long") and family == "time" and unit in _UNITS:
        return _written("time", lambda ticks: time_text(ticks * NANOSECONDS // _UNITS[unit]))
    if base in ("bytes", "fixed") and logical == "decimal" and (scale := _scale(schema)) is not None:
        return _converted("numeric", partial(_decimal, scale=scale))
    if base == "string" and logical == "uuid":
        return _written("uuid", str)
    if (base, logical, schema.get("size")) == ("fixed", "uuid", 16):
        return _converted("uuid", lambda packed: UUID(bytes=packed))
    if (base, logical, schema.get("size")) == ("fixed", "duration", 12):
        return _written("interval", packed_duration_text)
    return _PLAIN[base]


def _moment(per_second: int, kind: str) -> Meaning:
    return Meaning(of_ticks(per_second, kind), partial(one_moment, per_second=per_second, kind=kind))


def _written(kind: str, text_of: Callable[[Any], str]) -> Meaning:
    return _converted(kind, text_of)._replace(convert=lambda value: Typed(kind, text_of(value)))


def _converted(kind: str, convert: Callable[[Any], Any]) -> Meaning:
    def column(field: str, values: list[Any], *context: Any) -> Any:
        return of_kind(kind)(field, [value if value is None else convert(value) for value in values], *context)

    return Meaning(column, convert)


def _scale(schema: Mapping[str, Any]) -> int | None:
    scale = str(schema.get("scale", 0))  # some writers quote it
    return int(scale) if scale.isdecimal() and len(scale) < 10 else None


def _decimal(packed: bytes, scale: int) -> Any:
    if len(packed) > limits.DIGITS:  # far too long to store, and slow to write out
        return Typed("numeric", "\\x" + packed.hex())
    return Decimal(int.from_bytes(packed, "big", signed=True)).scaleb(-scale, _EXACT)
