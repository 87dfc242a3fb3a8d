"""Fills in the large values that an update left out, from the row's earlier changes or else from its stored record.

The row may have had other keys on the way, and the changes may not fit in memory, so PostgreSQL does the work.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

import polars as pl
from psycopg import sql

from intakt.db.statements import Connection, Statements, all_of, names
from intakt.errors import InputError
from intakt.formats.replica import file
from intakt.ledger import encode
from intakt.ledger.catalog import Table
from intakt.ledger.sender import Sender
from intakt.schema.batch import POSITION

SQL = Statements(__file__)
MARK = "_mark"


@contextmanager
def completed(
    db: Connection, table: Table, frames: Iterable[pl.DataFrame], columns: list[str], lacking: list[str]
) -> Iterator[tuple[IO[bytes], int]]:
    """The last change of each key as COPY text, after its position and its mark; and the size of that text."""
    changes, key = sql.Identifier("pg_temp", f"_changes_{len(columns)}"), table.dataset.key_columns
    places = {name: f"c{number}" for number, name in enumerate(columns)}
    _load(db, changes, frames, places, key, lacking)
    sources, values = [], {name: sql.Identifier("f", place) + sql.SQL("") for name, place in places.items()}
    for number, name in enumerate(lacking):
        pieces = {"place": sql.Identifier(places[name]), "bit": sql.Literal(number), "column": sql.Identifier(name)}
        sources.append(SQL.compose("source", **pieces))
        values[name] = SQL.compose("value", changes=changes, **pieces)
    equal = sql.SQL("c.{} = o.{}::{}").format
    query = SQL.compose(
        "completed",
        changes=changes,
        current=table.current,
        sources=sql.SQL(", ").join(sources),
        values=sql.SQL(", ").join(values.values()),
        is_stored=all_of(equal(*map(sql.Identifier, (n, places[n])), sql.SQL(table.sql_types[n])) for n in key),
    )
    with tempfile.TemporaryFile() as rows:
        unknown = None
        with db.cursor().copy(query) as copy:
            for row in copy:
                position, mark, _ = bytes(row[:32]).split(b"\t", 2)
                unknown = unknown or (mark == file.NULL and int(position))
                rows.write(row)
        if unknown:
            raise InputError(
                f"line {unknown} leaves values of {table.name} as they were, but the dataset lacks that record. "
                "Give the job up, and the replica copies its tables anew."
            )
        size = rows.tell()
        rows.seek(0)
        yield rows, size


def _load(
    db: Connection,
    changes: sql.Identifier,
    frames: Iterable[pl.DataFrame],
    places: dict[str, str],
    key: list[str],
    lacking: list[str],
) -> None:
    texts = sql.SQL(", ").join(sql.SQL("{} text").format(sql.Identifier(place)) for place in places.values())
    SQL.run(
        db, "empty" if SQL.value(db, "exists", name=changes.as_string()) else "create", changes=changes, texts=texts
    )
    is_left_out = {name: pl.col(name).eq_missing(file.UNCHANGED.decode()) for name in lacking}
    is_deletion = pl.col(MARK) == file.DELETE.decode()
    with Sender(db) as sender:
        for frame in frames:
            rows = frame.select(
                POSITION,
                MARK,
                *(pl.when(~is_left_out.get(name, pl.lit(False))).then(name).alias(to) for name, to in places.items()),
                _key=encode.record_hash(dict.fromkeys(key, "text")),
                _lacks=pl.concat_str((each | is_deletion).cast(pl.UInt8) for each in is_left_out.values()),
            )
            sender.send(changes, rows)
        sender.wait()
    SQL.run(db, "analyze", changes=changes, columns=names([POSITION, "_key"]))
