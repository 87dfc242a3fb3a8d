"""The column types. Values travel as text that PostgreSQL reads exactly, in one spelling a type."""

import re

from intakt.errors import UsageError

# A field's kind is a column type or one of these two.
UNTYPED = "untyped"  # as in CSV: may turn out to be any type
QUOTED = "quoted"  # a string in a format that has numbers but no dates, such as JSON
# The kind of a column that its source declares as `numeric`, so that whole values do not make it a `bigint`.
DECLARED_NUMERIC = "numeric()"

INTEGER_BITS = {"smallint": 16, "integer": 32, "bigint": 64}
FLOATS = ("real", "double precision")
NUMBERS = (*INTEGER_BITS, "numeric", *FLOATS)
MOMENTS = ("date", "timestamp", "timestamptz")
TYPES = ("text", *NUMBERS, "boolean", *MOMENTS, "time", "interval", "uuid", "bytea", "jsonb")

ALIASES = {
    "int": "integer", "double": "double precision", "float": "double precision", "bool": "boolean",
    "decimal": "numeric", "string": "text", "json": "jsonb", "datetime": "timestamp",
    "timestamp without time zone": "timestamp", "timestamp with time zone": "timestamptz",
    "time without time zone": "time",
}  # fmt: skip


def column_type(written: str) -> str:
    """The one spelling of a type. Only such a spelling reaches SQL."""
    if type_ := own_type(written):
        return type_
    raise UsageError(f"{written!r} is not a column type. Choose one of: {', '.join(TYPES)}, numeric(P,S).")


def own_type(written: str) -> str | None:
    """None if Intakt has no such type."""
    text = " ".join(written.lower().split())
    if sized := re.fullmatch(r"(?:numeric|decimal) ?\( ?([0-9]+) ?(?:, ?([0-9]+) ?)?\)", text):
        precision, scale = int(sized[1]), int(sized[2] or 0)
        if scale <= precision and 1 <= precision <= 1000:
            return f"numeric({precision},{scale})"
    return name if (name := ALIASES.get(text, text)) in TYPES else None


def base_type(type_: str) -> str:
    return type_.partition("(")[0]


def precision_and_scale(type_: str) -> tuple[int, int] | None:
    sized = re.fullmatch(r"numeric\((\d+),(\d+)\)", type_)
    return (int(sized[1]), int(sized[2])) if sized else None
