"""Spells the values of MySQL and SQLite as PostgreSQL prints them.

Without a key a record is known by its text, so a deletion that is made from the dataset works only if it equals the row
that came.
"""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any


def speller(type_: str) -> Callable[[Any], str]:
    """It takes a value that is not NULL, and raises a ValueError if that is none of the type."""
    return _SPELLERS.get(type_.partition("(")[0], str)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else _bytes(value) if isinstance(value, bytes) else str(value)


def _bytes(value: bytes) -> str:
    return "\\x" + value.hex()


def _number(value: Any) -> str:
    return format(Decimal(str(value or abs(value))), "f")


def _float(value: float | str, plain_digits: int) -> str:
    """The value comes with the fewest digits that mean it."""
    number = Decimal(str(value)).normalize()
    if not number.is_finite() or -4 <= number.adjusted() < plain_digits:
        return format(number, "f")
    digits, exponent = format(number, "e").split("e")
    return f"{digits}e{int(exponent):+03}"


def _trimmed(text: str) -> str:
    return text.rstrip("0") if "." in text else text


def _date(value: date | str) -> str:
    return (date.fromisoformat(value) if isinstance(value, str) else value).isoformat()


def _timestamp(value: datetime | str) -> str:
    return _trimmed((datetime.fromisoformat(value) if isinstance(value, str) else value).isoformat(" "))


def _instant(value: str) -> str:
    return _timestamp(datetime.fromisoformat(value).astimezone(UTC).replace(tzinfo=None)) + "+00"


def _interval(value: timedelta) -> str:
    seconds, fraction = divmod(abs(value) // timedelta(microseconds=1), 1_000_000)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}" + (f".{fraction:06}" if fraction else "")
    return "-" * (value < timedelta()) + _trimmed(clock)


_SPELLERS: dict[str, Callable[[Any], str]] = {
    "text": _text,
    "bytea": _bytes,
    "numeric": _number,
    "real": partial(_float, plain_digits=6),
    "double precision": partial(_float, plain_digits=15),
    "boolean": lambda value: "t" if value else "f",
    "date": _date,
    "time": lambda value: _trimmed(time.fromisoformat(value).isoformat()),
    "timestamp": _timestamp,
    "timestamptz": _instant,
    "interval": _interval,
}
