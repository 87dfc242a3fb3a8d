"""The kind and the text of each value that a driver returns."""

from collections.abc import Callable
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from typing import Any

from intakt.schema import jsontext
from intakt.schema.objects import typed
from intakt.schema.types import DECLARED_NUMERIC, INTEGER_BITS, base_type

Stated = tuple[str, str]
# A driver gives these as the types that it can: every whole number alike, and a date that does not exist as text.
_GIVEN_AS = {
    **dict.fromkeys(INTEGER_BITS, "numeric"),
    **dict.fromkeys(("date", "timestamp", "timestamptz", "uuid", "jsonb"), "text"),
}


class Real(float):
    """A 32-bit float, by its shortest digits."""


class Json(str):
    __slots__ = ()


def stated(value: Any) -> Stated:
    if type(value) is str:
        return "text", value
    if type(value) is int:
        return "numeric", str(value)
    if isinstance(value, Json):
        return "jsonb", value
    if isinstance(value, list):
        return typed(_nested(value))
    if isinstance(value, datetime) and value.utcoffset() and MINYEAR < value.year < MAXYEAR:
        value = value.astimezone(UTC)  # an old local offset may have seconds
    kind, text = typed(bytes(value) if isinstance(value, memoryview | bytearray) else value)
    return "real" if isinstance(value, Real) else kind, text


def kind_of(declared: str) -> str:
    return DECLARED_NUMERIC if declared == "numeric" else declared


def as_declared(type_: str) -> Callable[[Any], Stated]:
    """Like `stated`, for the values of a column with this type."""
    kinds = dict.fromkeys((base_type(type_), _GIVEN_AS.get(type_)), kind_of(type_))

    def state(value: Any) -> Stated:
        kind, text = stated(value)
        return kinds.get(kind, kind), text

    return state


def _nested(value: Any) -> Any:
    if isinstance(value, list):
        return [_nested(item) for item in value]
    return jsontext.loads(value) if isinstance(value, Json) else value
