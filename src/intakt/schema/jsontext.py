"""JSON read and written with every digit of its numbers kept."""

import json
import math
import re
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any

from intakt import limits


class Number(str):
    """A JSON number, as it was written."""

    __slots__ = ()


class Repeated(list[Any]):
    """The differing values of a key that one object states more than once."""


class UnstorableError(ValueError):
    """A value has no exact form in jsonb. The argument is the reason of its skip."""


_NUMBERS = (Number, Decimal, float)
_STRING_OR_MARK = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[,\[\]{}]')
_DEPTH_STEPS = {"[": 1, "{": 1, "]": -1, "}": -1, ",": 0}


def object_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        stated: dict[str, dict[str, Any]] = {}
        for key, value in pairs:
            stated.setdefault(key, {})[dumps(value, as_found=True)] = value
        members.update((key, Repeated(values.values())) for key, values in stated.items() if len(values) > 1)
    return members


DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=object_of)


def check_values(text: str) -> None:
    """Refuse the value that the text starts with, before it is built, if it has too many within it."""
    if sum(map(text.count, ",[{")) <= limits.JSON_VALUES:
        return
    depth = values = 0
    for token in _STRING_OR_MARK.finditer(text):
        if (step := _DEPTH_STEPS.get(token[0])) is not None:
            depth += step
            values += step >= 0
        if depth <= 0:
            return
        if values > limits.JSON_VALUES:
            raise limits.too_many_json_values()


def loads(text: str) -> Any:
    if len(text) > limits.JSON_VALUES:
        check_values(text)
    try:
        return DECODER.decode(text)
    except RecursionError:
        raise limits.nested_too_deep() from None


def dumps(value: Any, *, as_found: bool = False, sorts: bool = True, depth: int = 1) -> str:
    """One spelling for each value: keys sorted, no spaces. `as_found` writes what jsonb cannot take, for a skip."""
    if isinstance(value, _NUMBERS):
        return _number(str(value), as_found)
    if isinstance(value, str):
        return encode_basestring(value)
    if value is None or isinstance(value, int):
        return json.dumps(value)
    if depth > limits.NESTING:
        raise limits.nested_too_deep()
    if isinstance(value, dict):
        members = (
            f"{encode_basestring(key)}:{dumps(value[key], as_found=as_found, sorts=sorts, depth=depth + 1)}"
            for key in (sorted(value) if sorts else value)
        )
        return "{" + ",".join(members) + "}"
    if isinstance(value, Repeated) and not as_found:
        raise UnstorableError("repeated_key")
    if isinstance(value, list) or type(value) is tuple:  # a named tuple is a value of its own
        return "[" + ",".join([dumps(item, as_found=as_found, sorts=sorts, depth=depth + 1) for item in value]) + "]"
    raise TypeError(f"{type(value).__name__} has no JSON form")


def _number(text: str, as_found: bool) -> str:
    if not text[-1].isdigit():  # JSON has no NaN or infinity; PostgreSQL's own to_jsonb() quotes them too
        return '"NaN"' if math.isnan(float(text)) else '"-Infinity"' if text[0] == "-" else '"Infinity"'
    if len(text) <= limits.DIGITS and "e" not in text and "E" not in text:
        return text
    exponent = text.lower().partition("e")[2].lstrip("+-0")
    if not as_found and (len(text) > limits.DIGITS or len(exponent) > 9 or int(exponent or 0) > limits.EXPONENT):
        raise UnstorableError("out_of_range")
    return text
