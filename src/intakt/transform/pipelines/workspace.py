"""The temporary tables of one run, and the datasets as its steps see them."""

from collections.abc import Mapping
from typing import Any

import polars as pl
import psycopg
from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UsageError
from intakt.ledger import as_of, catalog, encode
from intakt.ledger.catalog import Tenant
from intakt.ledger.sender import Sender
from intakt.schema.types import ALIASES, TYPES, base_type, column_type
from intakt.transform.pipelines import scripts
from intakt.transform.pipelines.base import Rows
from intakt.transform.pipelines.recipe import Script
from intakt.transform.steps.queries import Queries
from intakt.transform.steps.texts import as_texts

SQL = Statements(__file__)
_NO_TABLE = "If it is a step, list it under `needs`. If it is a dataset, run or load what makes it first."
_SPELLINGS = ALIASES | {"time without time zone": "time"}


def temporary(name: str) -> sql.Identifier:
    return sql.Identifier("pg_temp", name)


class _Datasets(as_of.Shadows):
    """Shows one tenant's records, and leaves a step's name to the step."""

    def __init__(self, db: Connection, write: int, tenant: Tenant, steps: list[str]) -> None:
        super().__init__(db, write)
        self._tenant = tenant
        self._made.update(steps)
        self.named: set[str] = set()

    def _make(self, relation: as_of._Relation, name: str) -> None:
        schema, dataset = relation.read_at or (None, None)
        is_dataset = schema == "intakt_at" and name not in self._made
        table = catalog.find_table(self._db, dataset) if dataset and is_dataset else None
        self.named.update([table.name] if table else [])
        if not (table and table.shared):
            super()._make(relation, name)
            return
        self._made.add(name)
        facts = {"write": sql.Literal(self._write), "tenant": sql.Literal(self._tenant.name)}
        rows = SQL.compose("tenants_rows", at=table.at, **facts)
        SQL.run(self._db, "create_view", name=sql.Identifier(name), rows=rows)


class Workspace:
    """Use it inside a transaction that will be rolled back. It is what a plug-in step gets as `tables`."""

    def __init__(self, db: Connection, tenant: Tenant, write: int, steps: list[str]) -> None:
        self.db, self._datasets = db, _Datasets(db, write, tenant, steps)

    def frame(self, query: str, /, **parameters: Any) -> pl.DataFrame:
        return Queries(self.db, {}).frame(self._datasets.rewrite(query), **parameters)

    def rows(self, query: str, /, **parameters: Any) -> list[dict[str, Any]]:
        return Queries(self.db, {}).rows(self._datasets.rewrite(query), **parameters)

    def columns(self, table: str, /, *names: str) -> dict[str, str]:
        """A type that no dataset has is given as jsonb for an array, and as text otherwise."""
        types = {name: _nearest(type_) for name, type_ in self.types(table).items()}
        for name in names:
            if name not in types:
                raise UsageError(f"{table} has no column {name}. Choose from: {', '.join(types) or '(none)'}.")
        return {name: types[name] for name in names or types}

    def types(self, table: str) -> dict[str, str]:
        """In PostgreSQL's own words."""
        return dict(SQL.run(self.db, "columns", name=table).fetchall())

    def count(self, table: str) -> int:
        cursor = SQL.run(self.db, "count", table=temporary(table))
        cursor.nextset()
        return int(cursor.fetchall()[0][0])

    def create_as(self, table: str, query: sql.Composable) -> None:
        SQL.run(self.db, "create_as", table=temporary(table), query=query)

    def run_script(self, table: str, script: Script, parameters: Mapping[str, str]) -> None:
        *earlier, last = scripts.statements(script.text)
        settings = SQL.value(self.db, "settings")
        for statement in earlier:
            self._execute(script, statement, "", parameters)
        is_query = last.word in scripts.QUERY_WORDS
        self._execute(script, last, f"create temp table {temporary(table).as_string()} as " * is_query, parameters)
        # Left as the script set them, they would change how its values are spelled for the ledger.
        SQL.run(self.db, "restore_settings", settings=settings)
        if (table,) not in SQL.run(self.db, "temporary_tables").fetchall():
            raise IntaktError(f"{script.name} does not end in a query. End it with the SELECT of the step's rows.")

    def put(self, table: str, rows: Rows) -> None:
        # A size would round.
        types = {name: base_type(column_type(type_)) for name, type_ in rows.columns.items()}
        records = as_texts(table, rows.records, types)
        columns = (sql.SQL("{} {}").format(sql.Identifier(name), sql.SQL(type_)) for name, type_ in types.items())
        SQL.run(self.db, "create", table=temporary(table), columns=sql.SQL(", ").join(columns))
        with Sender(self.db) as sender:
            sender.send(temporary(table), encode.escaped(records, types))
            sender.wait()

    def touched(self, registries: set[str]) -> list[tuple[str, str | None, bool]]:
        """Each lasting table that was used, its name as a dataset, and whether it was changed.

        A registry that only gave ids is left out, since it would give the same again.
        """
        return [row for row in SQL.run(self.db, "touched") if row[1] not in registries - self._datasets.named]

    def _execute(self, script: Script, statement: scripts.Statement, lead: str, parameters: Mapping[str, str]) -> None:
        text = statement.text
        try:
            text = lead + self._datasets.rewrite(scripts.filled(text, parameters))
            self.db.execute(text)
        except (psycopg.ProgrammingError, psycopg.DataError, psycopg.IntegrityError, psycopg.InternalError) as error:
            line = statement.line + text.count("\n", 0, int(error.diag.statement_position or 1) - 1)
            is_absent = isinstance(error, psycopg.errors.UndefinedTable)
            advice = error.diag.message_hint or (_NO_TABLE if is_absent else "Mend the script, or its input.")
            raise IntaktError(f"{script.name}, line {line}: {error.diag.message_primary or error}. {advice}") from None
        except psycopg.errors.ObjectNotInPrerequisiteState as error:
            cause = f"{error.diag.message_primary}. A script only reads datasets; write one with `into`."
            raise IntaktError(f"{script.name}, line {statement.line}: {cause}") from None


def _nearest(type_: str) -> str:
    name = _SPELLINGS.get(type_, type_)
    return name if name in TYPES else "jsonb" if name.endswith("[]") else "text"
