"""Builds a large dataset's converted tables beside the present ones, and then puts them in their place.

Readers wait only for the exchange. It makes new relations, so it is used only where all that belongs to the old ones
can be carried over.
"""

from typing import Self

from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.ledger.catalog import Table
from intakt.ledger.dependents import as_login

SQL = Statements(__file__)
LARGE_BYTES = 4 * 1024 * 1024  # a smaller table is loaded anew in a moment


class StagedTable(Table):
    """A dataset's tables under their own names, in schemas that last only until the exchange."""

    @classmethod
    def of(cls, table: Table) -> Self:
        return cls(**vars(table))

    @property
    def schemas(self) -> tuple[str, str]:
        return f"_intakt_next_{self.id}", f"_intakt_next_{self.id}_history"

    @property
    def current(self) -> sql.Identifier:
        return sql.Identifier(self.schemas[0], self.table_name)

    @property
    def history(self) -> sql.Identifier:
        return sql.Identifier(self.schemas[1], self.name)


class Replacement:
    """Use it inside one transaction."""

    def __init__(self, db: Connection, table: Table) -> None:
        self._db, staged = db, StagedTable.of(table)
        self._schemas = [sql.Identifier(name) for name in staged.schemas]
        self._pairs = [(table.current, staged.current), (table.history, staged.history)]

    def is_possible(self, other_views: list[str]) -> bool:
        """`other_views` are those that only an exchange would make anew."""
        db, relations = self._db, [real.as_string(self._db) for real, _ in self._pairs]
        return bool(SQL.value(db, "is_possible", relations=relations, views=other_views, large=LARGE_BYTES))

    def create(self) -> None:
        """Empty, with the columns, constraints and indexes of the present tables."""
        for schema, (real, staged) in zip(self._schemas, self._pairs, strict=True):
            SQL.run(self._db, "create", schema=schema, real=real, staged=staged)
            self._execute(self._statements("indexes", real, staged))

    def analyze(self) -> None:
        for _, staged in self._pairs:
            SQL.run(self._db, "analyze", staged=staged)

    def exchange(self) -> None:
        """With the present tables locked, and nothing left that depends on them."""
        for real, staged in self._pairs:
            belongings = self._statements("belongings", real, staged)
            self._execute(self._statements("free_sequences", real, staged))
            SQL.run(self._db, "exchange", real=real, staged=staged, schema=self._schema_of(real))
            self._execute(belongings)
        self.discard()

    def discard(self) -> None:
        SQL.run(self._db, "discard", schemas=sql.SQL(", ").join(self._schemas))

    def _schema_of(self, relation: sql.Identifier) -> sql.Identifier:
        return sql.Identifier(SQL.value(self._db, "schema_of", relation=relation.as_string(self._db)))

    def _statements(self, name: str, real: sql.Identifier, staged: sql.Identifier) -> list[str]:
        with as_login(self._db):
            found = SQL.run(self._db, name, real=real.as_string(self._db), staged=staged.as_string(self._db))
            return [statement for (statement,) in found]

    def _execute(self, statements: list[str]) -> None:
        with as_login(self._db):
            for statement in statements:
                self._db.execute(statement.encode())
