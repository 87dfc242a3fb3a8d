"""Reads stored values back in the spelling that `cast` gives them, so that their records can be hashed again."""

from collections.abc import Generator, Mapping, Sequence

import polars as pl
from psycopg import sql

from intakt.db.statements import Connection
from intakt.ledger import encode
from intakt.schema import jsontext
from intakt.schema.cast import cast
from intakt.schema.options import Style
from intakt.schema.types import base_type

FETCHED_CELLS = 400_000


def frames(
    db: Connection, relation: sql.Composable, types: Mapping[str, str], beside: Sequence[str]
) -> Generator[pl.DataFrame, None, None]:
    """A text column for each of `types` and of `beside`. Use it inside a transaction."""
    columns = [*types, *beside]
    texts = as_texts({**types, **dict.fromkeys(beside, "text")})
    with db.cursor(name="stored_values") as cursor:
        cursor.execute(sql.SQL("select {} from {} r").format(texts, relation))
        while rows := cursor.fetchmany(FETCHED_CELLS // len(columns) + 1):
            frame = pl.DataFrame(rows, schema=dict.fromkeys(columns, pl.String), orient="row")
            yield frame.with_columns(_respelled(frame[name], type_).alias(name) for name, type_ in types.items())


def as_texts(types: Mapping[str, str]) -> sql.Composed:
    """An adopted column of money counts as numeric, and would print with its currency."""
    casts = {name: "::numeric::text" if base_type(type_) == "numeric" else "::text" for name, type_ in types.items()}
    return sql.SQL(", ").join(sql.Identifier(name) + sql.SQL(each) for name, each in casts.items())


def hashed(values: pl.DataFrame, types: Mapping[str, str]) -> pl.DataFrame:
    """The values as COPY wants them, with their records' `_hash`."""
    return encode.escaped(values, types).with_columns(_hash=encode.record_hash(types))


def _respelled(texts: pl.Series, type_: str) -> pl.Series:
    if type_ == "jsonb":
        return pl.Series([text and jsontext.dumps(jsontext.loads(text)) for text in texts], dtype=pl.String)
    # No file spells an interval as PostgreSQL prints it, so that is left as it is.
    return cast(texts, type_, type_, Style()).values.fill_null(texts)
