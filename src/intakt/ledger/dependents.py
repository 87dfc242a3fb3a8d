"""Takes away the views and foreign keys that keep a table from changing, and makes them anew afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psycopg

from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError
from intakt.ledger.catalog import PreviewTable, Table

SQL = Statements(__file__)


class _Dependent(NamedTuple):
    label: str
    drop: str
    make: list[str]
    view: str | None
    """Its name, if it is one."""
    grants: list[str]


class Dependents:
    """Use it inside one transaction."""

    def __init__(
        self, db: Connection, table: Table, columns: list[str], *, key_changes: bool, whole: bool = False
    ) -> None:
        """The views on these columns, the foreign keys that name them, and all foreign keys to the table.

        Where the `whole` table is replaced, that is every view on it and every foreign key from it too.
        """
        self._db, self._name = db, table.name
        current, history = table.current.as_string(db), table.history.as_string(db)
        facts = {"table": current, "history": history, "columns": columns, "whole": whole}
        functions = None if isinstance(table, PreviewTable) else table.name
        with as_login(self._db):
            views = SQL.run(db, "views", name=functions, key_changes=key_changes, **facts).fetchall()
            self._found = [_Dependent(*row) for row in (*SQL.run(db, "foreign_keys", **facts), *views)]

    @property
    def labels(self) -> list[str]:
        return [each.label for each in self._found]

    @property
    def views(self) -> list[str]:
        return [each.view for each in self._found if each.view]

    def drop(self) -> None:
        with as_login(self._db):
            for each in reversed(self._found):
                with refusing(f"{each.label} is in the way of changing {self._name}, and cannot be set aside"):
                    self._db.execute(each.drop.encode())

    def make_anew(self) -> None:
        with as_login(self._db):
            for each in self._found:
                with refusing(f"{each.label} cannot be made anew once {self._name} has changed"):
                    for statement in each.make:
                        self._db.execute(statement.encode())
                    revoked = SQL.value(self._db, "default_grants", view=each.view) if each.view else []
                    for statement in (*revoked, *each.grants):
                        self._db.execute(statement.encode())


@contextmanager
def as_login(db: Connection) -> Iterator[None]:
    """The role that logged in may own more than the one that it acts as. With no search path, names are in full."""
    role, path = SQL.run(db, "settings").fetchall()[0]
    SQL.run(db, "set", role="none", path="pg_catalog")
    yield
    SQL.run(db, "set", role=role, path=path)


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """Says what PostgreSQL has against a statement on something that a user made."""
    try:
        yield
    except psycopg.DatabaseError as error:
        is_in_use = isinstance(error, psycopg.errors.DependentObjectsStillExist | psycopg.errors.FeatureNotSupported)
        if isinstance(error, psycopg.OperationalError):
            raise
        detail = f" ({error.diag.message_detail})" if is_in_use and error.diag.message_detail else ""
        raise SchemaError(
            f"{what}: {error.diag.message_primary}{detail}. Nothing was changed. Change or drop that, then try again."
        ) from error
