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
    first, *others = labels.values()
    joint = others[0][: others[0].index('"') + 1] if others else "\0"
    *parts, rest = texts.str.strip_suffix(closing).str.split_exact(joint, len(labels)).struct.unnest()
    # Inside a string a quote is escaped, so only one that ends in a comma gives a part too many.
    if rest.count() or not all(label.startswith(joint) for label in others):
        return None
    starts = [first, *(label.removeprefix(joint) for label in others)]
    cut = zip(labels, parts, starts, strict=True)
    columns = [values for key, part, start in cut for values in _by_kind(key, part.str.strip_prefix(start))]
    return Batch(pl.int_range(first_line, first_line + len(lines), dtype=pl.Int64, eager=True), columns)


def _by_kind(field: str, written: pl.Series) -> list[Values]:
    if (quoted := written.str.starts_with('"')).all():
        return [Values(field, QUOTED, _unquoted(written))]
    boolean = (written == "true") | (written == "false")
    kinds = {QUOTED: quoted, "boolean": boolean, "numeric": ~(quoted | boolean | (written == "null"))}
    columns = []
    for kind, chosen in kinds.items():
        if chosen.any():
            texts = written if chosen.all() else written.zip_with(chosen, no_texts(len(written)))
            columns.append(Values(field, kind, _unquoted(texts) if kind == QUOTED else texts))
    return columns or [Values(field, QUOTED, no_texts(len(written)))]


def _unquoted(strings: pl.Series) -> pl.Series:
    texts = strings.str.strip_prefix('"').str.strip_suffix('"')
    escaped = strings.str.contains("\\", literal=True).arg_true()
    if escaped.is_empty():
        return texts
    return texts.scatter(escaped, json.loads(f"[{','.join(strings.gather(escaped))}]"))
