"""Writes Python values as JSON, with every digit of their numbers. Values read from files go through `jsontext`."""

import dataclasses
import math
from decimal import Decimal
from typing import Any

import msgspec


def to_json(value: Any, *, sort_keys: bool = False, others_as_text: bool = False) -> bytes:
    """NaN and the infinities become strings, as in PostgreSQL's `to_jsonb`. Raise TypeError for an unknown type."""
    hook = str if others_as_text else None
    return msgspec.json.encode(_exact(value), order="sorted" if sort_keys else None, enc_hook=hook)


def _exact(value: Any) -> Any:
    if isinstance(value, Decimal):
        if not value.is_finite():
            return str(value)
        is_short = abs(value.adjusted()) <= 1000  # or a few characters could ask for gigabytes of zeros
        return msgspec.Raw((format(value, "f") if is_short else str(value)).encode())
    if isinstance(value, float):
        return value if math.isfinite(value) else str(Decimal(value))
    if isinstance(value, list | tuple):
        return [_exact(item) for item in value]
    if isinstance(value, msgspec.Struct):
        value = msgspec.to_builtins(value, builtin_types=[Decimal])
    elif dataclasses.is_dataclass(value):
        value = vars(value)
    return {key: _exact(item) for key, item in value.items()} if isinstance(value, dict) else value
