"""The views, functions and foreign keys that rest on tables, and must be made anew when those are exchanged.

Those that take time to make are made ahead, on the staged tables: foreign keys, and materialized views with the views
that they read.
"""

from collections.abc import Mapping
from typing import NamedTuple

from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError
from intakt.ledger.users_sql import as_login, execute, refusing

SQL = Statements(__file__)


class ForeignKey(NamedTuple):
    label: str
    tables: list[str]
    make_ahead: str
    drop: str
    finish: list[str]
    other_owner: str | None


class Definition(NamedTuple):
    """A view, a materialized view or a function."""

    id: str
    label: str
    kind: str
    name: str
    """In full, as are the names in its statements."""
    schema: str
    bare_name: str
    make: list[str]
    grants: list[str]
    is_slow: bool
    """Whether it is a materialized view that has rows, or a view that one reads."""
    other_owner: str | None
    """Its owner, unless the role that logged in can act as that."""


class Dependents:
    """As they are when it is made. Use it inside one transaction."""

    def __init__(self, db: Connection, dataset: str, relations: list[str], functions_of: list[str]) -> None:
        """Those of these relations, given by id, and of the functions that read the datasets `functions_of`."""
        self._db, self._dataset = db, dataset
        with as_login(db):
            self.foreign_keys = [ForeignKey(*row) for row in SQL.run(db, "foreign_keys", relations=relations)]
            found = SQL.run(db, "definitions", relations=relations, datasets=functions_of)
            self.definitions = [Definition(*row) for row in found]

    @property
    def labels(self) -> list[str]:
        return [each.label for each in self.foreign_keys] + [each.label for each in self.definitions]

    @property
    def relations(self) -> list[str]:
        """Those that are locked when the dependents are dropped."""
        views = [each.name for each in self.definitions if each.kind != "routine"]
        return views + [table for each in self.foreign_keys for table in each.tables]

    def refuse_others(self) -> None:
        """Raise for one that this login could not make anew."""
        found: list[ForeignKey | Definition] = [*self.foreign_keys, *self.definitions]
        for each in found:
            if each.other_owner:
                raise SchemaError(
                    f"{each.label} must be made anew when {self._dataset} changes, but it belongs to "
                    f"{each.other_owner}. Nothing was changed. Drop it for the while, or make the role "
                    f"{self._db.info.user} a member of that one, and try again."
                )

    def make_ahead(self, staged_names: Mapping[str, str], prefix: str) -> dict[str, str]:
        """Return the schema in which each view now has its stand-in, by its id. Those names begin with `prefix`."""
        db, names, schemas = self._db, dict(staged_names), {}
        execute(db, self._dataset, [(each.label, each.make_ahead) for each in self.foreign_keys], names)
        for each in (each for each in self.definitions if each.is_slow):
            schema = schemas[each.id] = f"{prefix}_{each.id}"
            names[each.name] = f"{schema}.{each.bare_name}"
            SQL.run(db, "create_schema", schema=sql.Identifier(schema))
            self._run(each.label, each.make, names)
            self._grant(each, names)
        return schemas

    def drop(self) -> None:
        statements = [(each.label, f"drop {each.kind} {each.name}") for each in reversed(self.definitions)]
        with as_login(self._db):
            for label, statement in statements + [(each.label, each.drop) for each in self.foreign_keys]:
                with refusing(f"{label} is in the way of changing {self._dataset}, and cannot be set aside"):
                    self._db.execute(statement.encode())

    def make_anew(self, schemas: Mapping[str, str]) -> None:
        """After the exchange. `schemas` is what `make_ahead` returned."""
        for key in self.foreign_keys:
            self._run(key.label, key.finish)
        SQL.run(self._db, "trust_function_bodies")
        for each in self.definitions:
            move = f"alter {each.kind} {schemas.get(each.id)}.{each.bare_name} set schema {each.schema}"
            self._run(each.label, [move] if each.id in schemas else each.make)
            self._grant(each, {})

    def _grant(self, each: Definition, names: Mapping[str, str]) -> None:
        statement = "routine_grantees" if each.kind == "routine" else "view_grantees"
        with as_login(self._db):
            revoked = SQL.value(self._db, statement, name=names.get(each.name, each.name))
        self._run(each.label, [*revoked, *each.grants], names)

    def _run(self, label: str, statements: list[str], names: Mapping[str, str] | None = None) -> None:
        execute(self._db, self._dataset, [(label, statement) for statement in statements], names)


def is_in_a_view(db: Connection, relation: sql.Identifier, column: str) -> bool:
    return bool(SQL.value(db, "is_in_a_view", relation=relation.as_string(db), column=column))
