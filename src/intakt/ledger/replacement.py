"""Builds a large dataset's converted tables beside the present ones, and then puts them in their place.

Readers wait only for the exchange. It makes new relations, so it is used only where all that belongs to the old ones
can be carried over.
"""

from typing import NamedTuple, Self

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


class _Part(NamedTuple):
    """The table, its history, or one of its partitions."""

    real: sql.Identifier
    staged: sql.Identifier
    schema: sql.Identifier
    layout: str | None
    parent: str | None
    bounds: str | None


class Replacement:
    """Use it inside one transaction."""

    def __init__(self, db: Connection, table: Table) -> None:
        self._db, self._table, staged = db, table, StagedTable.of(table)
        self._schemas = [sql.Identifier(name) for name in staged.schemas]
        relations = {"current": table.current.as_string(db), "history": table.history.as_string(db)}
        self._parts: dict[str, _Part] = {}
        for id_, schema, name, *partitioning in SQL.run(db, "parts", **relations):
            real = sql.Identifier(schema, name)
            place = staged.current if real == table.current else sql.Identifier(staged.schemas[1], name)
            self._parts[id_] = _Part(real, place, sql.Identifier(schema), *partitioning)

    def is_possible(self, other_views: list[str]) -> bool:
        """`other_views` are those that only an exchange would make anew."""
        facts = {"relations": list(self._parts), "views": other_views, "large": LARGE_BYTES}
        return bool(SQL.value(self._db, "is_possible", **facts))

    def create(self) -> None:
        """Empty, with the columns, constraints, partitions and indexes of the present tables."""
        db, parts = self._db, self._parts.values()
        for schema in self._schemas:
            SQL.run(db, "create_schema", schema=schema)
        for part in parts:
            layout = sql.SQL(f"partition by {part.layout}" if part.layout else "")
            SQL.run(db, "create", real=part.real, staged=part.staged, layout=layout)
        for part in parts:
            if part.parent and part.bounds:
                parent = self._parts[part.parent].staged
                SQL.run(db, "attach", parent=parent, staged=part.staged, bounds=sql.SQL(part.bounds))
        for part in parts:
            self._execute(self._statements("indexes", part))

    def analyze(self) -> None:
        staged = StagedTable.of(self._table)
        SQL.run(self._db, "analyze", current=staged.current, history=staged.history)

    def exchange(self) -> None:
        """With the present tables locked, and nothing left that depends on them."""
        db, parts = self._db, self._parts.values()
        belongings = [statement for part in parts for statement in self._statements("belongings", part)]
        self._execute([statement for part in parts for statement in self._statements("free_sequences", part)])
        SQL.run(db, "drop", current=self._table.current, history=self._table.history)
        for part in parts:
            SQL.run(db, "move", staged=part.staged, schema=part.schema)
        self._execute(belongings)
        self.discard()

    def discard(self) -> None:
        SQL.run(self._db, "discard", schemas=sql.SQL(", ").join(self._schemas))

    def _statements(self, name: str, part: _Part) -> list[str]:
        with as_login(db := self._db):
            found = SQL.run(db, name, real=part.real.as_string(db), staged=part.staged.as_string(db))
            return [statement for (statement,) in found]

    def _execute(self, statements: list[str]) -> None:
        with as_login(self._db):
            for statement in statements:
                self._db.execute(statement.encode())
