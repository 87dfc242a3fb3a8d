"""The quick way through JSON: objects that all have the same keys in the same order, and nothing nested.

A pattern proves that each text is such an object, and the values are then cut out as columns. Anything else is left to
the decoder, which gives the same batch.
"""

import json
import re

import polars as pl

from intakt.schema.batch import Batch, Values, no_texts
from intakt.schema.types import QUOTED

_PLAIN = r'[^"\\\x00-\x1f]'
# Surrogates are left to the decoder, which finds those that lack their other half.
_STRING = rf'"(?:{_PLAIN}|\\["\\/bfnrt]|\\u(?:[0-9a-cefA-CEF][0-9a-fA-F]|[dD][0-7])[0-9a-fA-F]{{2}})*"'
_SCALAR = rf"(?:{_STRING}|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null)"
_SPACE = r"[ \t\r\n]*"
_MEMBER = re.compile(rf'((?:^\{{|,){_SPACE}"(\w{_PLAIN}*)"{_SPACE}:{_SPACE}){_SCALAR}')
_FLAT = re.compile(rf"\{{(?:,?{_SPACE}{_STRING}{_SPACE}:{_SPACE}{_SCALAR})++{_SPACE}(\}}{_SPACE},{_SPACE}\{{)")
LONGEST_OBJECT = 10_000
FEWEST_OBJECTS = 200  # for fewer, building the pattern costs more than it saves
_MOST_KEYS = 200


def joint_of(items: str) -> str | None:
    """If an array's items start with a flat object and another object: the text from one's `}` to the other's `{`."""
    found = _FLAT.match(items, 0, LONGEST_OBJECT)
    return found[1] if found else None


def flat_batch(first_line: int, lines: list[str]) -> Batch | None:
    if not lines or len(lines[0]) > LONGEST_OBJECT:
        return None
    members = _MEMBER.findall(lines[0])
    labels = {key: label for label, key in members}
    if not 0 < len(labels) == len(members) <= _MOST_KEYS:
        return None
    closing = lines[0][len(lines[0].removesuffix("}").rstrip(" \t\r\n")) :].removesuffix("}") + "}"
    texts = pl.Series(lines, dtype=pl.String)
    pattern = "".join(pl.escape_regex(label) + _SCALAR for label in labels.values())
    if not texts.str.contains(f"^{pattern}{pl.escape_regex(closing)}$").all():
        return None
    # A label cannot occur inside a string, where a quote is escaped, nor start at a string's end, which no letter
    # follows. And no value holds a line end, so that can mark the cuts.
    cut = texts.str.strip_suffix(closing).str.replace_many(list(labels.values()), ["\n"] * len(labels))
    parts = cut.str.split_exact("\n", len(labels)).struct.unnest().get_columns()[1:]
    columns = [values for key, part in zip(labels, parts, strict=True) for values in _by_kind(key, part)]
    return Batch(pl.int_range(first_line, first_line + len(lines), dtype=pl.Int64, eager=True), columns)


def _by_kind(field: str, written: pl.Series) -> list[Values]:
    quoted, boolean = written.str.starts_with('"'), (written == "true") | (written == "false")
    kinds = {QUOTED: quoted, "boolean": boolean, "numeric": ~(quoted | boolean | (written == "null"))}
    nothing = no_texts(len(written))
    columns = []
    for kind, chosen in kinds.items():
        if chosen.any():
            texts = written.zip_with(chosen, nothing)
            columns.append(Values(field, kind, _unquoted(texts) if kind == QUOTED else texts))
    return columns or [Values(field, QUOTED, nothing)]


def _unquoted(strings: pl.Series) -> pl.Series:
    texts = strings.str.strip_prefix('"').str.strip_suffix('"')
    escaped = strings.str.contains("\\", literal=True).arg_true()
    if escaped.is_empty():
        return texts
    return texts.scatter(escaped, json.loads(f"[{','.join(strings.gather(escaped))}]"))
