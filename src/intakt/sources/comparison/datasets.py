"""A feed's datasets as they stand at one write, for a source that compares itself with them."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import polars as pl
from psycopg import IsolationLevel, sql

from intakt.db.connection import Database
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection, Statements, all_of
from intakt.formats.replica import copy_text
from intakt.intake.feeds import Feed
from intakt.intake.instructions import Instructions
from intakt.ledger import catalog
from intakt.ledger.catalog import Table
from intakt.schema import moments
from intakt.schema.spec import FEED
from intakt.schema.types import NUMBERS, base_type

SQL = Statements(__file__)
FOREIGN = "_foreign"
"""A column that is `t` where another feed last wrote the record."""
_ONE_SPELLING = (*NUMBERS, "text", "character varying", "boolean", "uuid", "bytea")
_AS_PRINTED = {**moments.TIDY, "date": moments.ISO["date"]}


class Datasets:
    def __init__(self, db: Connection, feed: Feed, instructions: Instructions) -> None:
        self.db, self.feed, self.instructions = db, feed, instructions
        self.is_written: bool = not SQL.value(db, "has_unwritten_jobs", feed=feed.id)
        """Whether they hold all that the feed has handed in."""
        self.write: int = SQL.value(db, "last_write")

    def table(self, name: str) -> Table | None:
        return catalog.find_table(self.db, name)

    def last_write_id(self, table: Table) -> int:
        return int(SQL.value(self.db, "last_write_id", dataset=table.id, tenant=self.feed.tenant.id) or 0)

    def records(self, table: Table, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The values that the table holds, as PostgreSQL prints them, and FOREIGN. Stored hashes are not trusted."""
        conditions = [table.rows_of(self.feed.tenant)]
        if FEED in table.dataset.key:
            conditions.append(SQL.compose("of_feed", name=sql.Literal(self.feed.first_name)))
        if table.retires:
            conditions.append(SQL.compose("not_retired"))
        feed = sql.Literal(self.feed.id)
        is_foreign = sql.Literal(False) if table.dataset.replica_of else SQL.compose("is_foreign", feed=feed)
        values = [*(_printed(table, sql.Identifier(name), name) for name in columns), is_foreign]
        query = SQL.compose("records", values=sql.SQL(", ").join(values), table=table.current, rows=all_of(conditions))
        with self.db.cursor().copy(query) as copy:
            yield from copy_text.frames(copy, [*columns, FOREIGN])

    def as_stored(self, table: Table, values: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """Respell values as `records` would give them, if they were written. The server does that for rare types."""
        for name in columns:
            type_, texts = table.sql_types[name], values[name]
            if base_type(type_) in _ONE_SPELLING and not type_.endswith("[]"):
                continue
            usual = _AS_PRINTED.get(type_)
            odd = (texts.filter(~texts.str.contains(usual)) if usual else texts).drop_nulls().unique()
            if len(odd):
                value = _printed(table, SQL.compose("cast", type=sql.SQL(type_)), name)
                printed = SQL.value(self.db, "respell", value=value, texts=odd.to_list())
                values = values.with_columns(texts.replace(odd, printed))
        return values


def _printed(table: Table, value: sql.Composable, column: str) -> sql.Composable:
    """An adopted column of money counts as numeric, and would print with its currency."""
    return value + sql.SQL("::numeric") if table.dataset.types.get(column) == "numeric" else value


@contextmanager
def at_latest_write(database: Database, feed: Feed, instructions: Instructions) -> Iterator[Datasets]:
    with translate_errors(), closing(database.connect()) as db:
        db.isolation_level, db.read_only = IsolationLevel.REPEATABLE_READ, True
        with db.transaction():
            SQL.run(db, "as_a_replica" if instructions.is_replica else "as_a_file")
            yield Datasets(db, feed, instructions)
