"""A dataset's staged tables: built beside the present ones, given all that those have, and moved to their place."""

from collections.abc import Mapping
from typing import NamedTuple

from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError
from intakt.ledger import guard, publications, tables
from intakt.ledger.catalog import StagedTable, Table
from intakt.ledger.users_sql import as_login, execute

SQL = Statements(__file__)


class _Part(NamedTuple):
    """The table, its history, or one of its partitions."""

    schema: str
    name: str
    quoted: str
    """Its name as PostgreSQL prints it in full."""
    quoted_name: str
    is_unlogged: bool
    layout: str
    parent: str | None
    bounds: str | None


class Replacement:
    """Call its methods in their order, inside one transaction."""

    def __init__(self, db: Connection, table: Table) -> None:
        self._db, self.real, self.staged = db, table, StagedTable(**vars(table))
        relations = {"current": table.current.as_string(db), "history": table.history.as_string(db)}
        self._parts = {id_: _Part(*part) for id_, *part in SQL.run(db, "parts", **relations)}
        self.relations = list(self._parts)
        """The ids of the present tables."""
        self.staged_names = {each.quoted: f"{self._schema(each)}.{each.quoted_name}" for each in self._parts.values()}
        for obstacle, remedy in SQL.run(db, "obstacles", relations=self.relations):
            raise SchemaError(f"{table.name} cannot change, since {obstacle}. Nothing was changed. {remedy}.")
        self._is_published = publications.check(db, table, self.relations)

    def create(self) -> None:
        """Empty, with the columns, constraints, partitions and indexes of the present tables."""
        db, parts = self._db, self._parts.values()
        for schema in self.staged.schemas:
            SQL.run(db, "create_schema", schema=sql.Identifier(schema))
        for part in parts:
            is_unlogged = (part.is_unlogged or self._is_published) and not part.layout.startswith("partition")
            pieces = {"persistence": sql.SQL("unlogged" * is_unlogged), "layout": sql.SQL(part.layout)}
            SQL.run(db, "create", real=sql.Identifier(part.schema, part.name), staged=self._place(part), **pieces)
        self._carry("lift_checks", self.staged_names)
        for part in parts:
            if part.parent and part.bounds:
                parent = self._place(self._parts[part.parent])
                SQL.run(db, "attach", parent=parent, staged=self._place(part), bounds=sql.SQL(part.bounds))
        self._carry("indexes", self.staged_names)
        tables.copy_row_type(db, self.real, self.staged)

    def open_for_writes(self) -> None:
        """Once it has its rows and its new columns: give it what acts on a write, such as triggers."""
        self._carry("behaviour", self.staged_names)
        self._carry("put_checks", self.staged_names)

    def finish(self, staged_names: Mapping[str, str]) -> None:
        """After the last write: send its rows to subscribers, and give it its owner, grants, policies and the rest."""
        db, staged = self._db, self.staged
        SQL.run(db, "check_now")
        self._carry("replica_identity", staged_names)
        if self._is_published:
            self._carry("lift_checks", staged_names)
            publications.send_anew(db, staged, self.relations, staged_names)
            self._carry("put_checks", staged_names)
        self._carry("settings", staged_names)
        self._carry("grants", staged_names)
        SQL.run(db, "analyze", current=staged.current, history=staged.history)

    def read_handover(self) -> list[tuple[str, str]]:
        """With the present tables locked, and before they are dropped: the statements for `move`."""
        self._carry("grants", self.staged_names)  # again, since no lock keeps a grant from changing
        handover = self._statements("handover")
        self._carry("free_sequences", {})
        return handover

    def move(self, handover: list[tuple[str, str]], table: Table) -> None:
        """Once the present tables are dropped. `table` is the dataset as it now is."""
        db, (own_schema, history_schema) = self._db, self.staged.schemas
        places = {each.name: each.schema for each in self._parts.values() if self._schema(each) == history_schema}
        for schema, name in SQL.run(db, "staged_parts", schemas=[own_schema, history_schema]).fetchall():
            target = table.schema_name if schema == own_schema else places.get(name, "intakt_history")
            SQL.run(db, "move", staged=sql.Identifier(schema, name), schema=sql.Identifier(target))
        execute(db, table.name, handover)
        tables.define_read_at(db, table)
        guard.put(db, table)

    def _schema(self, part: _Part) -> str:
        is_current = (part.schema, part.name) == (self.real.schema_name, self.real.table_name)
        return self.staged.schemas[0 if is_current else 1]

    def _place(self, part: _Part) -> sql.Identifier:
        return sql.Identifier(self._schema(part), part.name)

    def _carry(self, what: str, staged_names: Mapping[str, str]) -> None:
        execute(self._db, self.real.name, self._statements(what), staged_names)

    def _statements(self, what: str) -> list[tuple[str, str]]:
        db, query = self._db, SQL.compose(what, tables=SQL.compose("tables"))
        parts = [{"real": id_, "staged": self._place(part).as_string(db)} for id_, part in self._parts.items()]
        with as_login(db):
            return [statement for part in parts for statement in db.execute(query, part)]
