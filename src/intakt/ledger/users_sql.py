"""Runs the statements that make a user's objects anew, as PostgreSQL's catalogs give them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import psycopg

from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError
from intakt.ledger.catalog import STAGING

SQL = Statements(__file__)
_NAME = r'(?:(?:"[^"]*")+|\w+)'
_TEXT_OR_NAME = re.compile(rf"'[^']*'|{_NAME}(?:\.{_NAME})?")
_STAGING_SCHEMA = re.compile(rf"{STAGING}\w+\.")


def execute(
    db: Connection, dataset: str, statements: Iterable[tuple[str, str]], staged_names: Mapping[str, str] | None = None
) -> None:
    """Each comes with the label of its object. A relation that is in `staged_names` is replaced by its stand-in."""
    names = staged_names or {}
    with as_login(db):
        for label, statement in statements:
            with refusing(f"{label} cannot be made anew once {dataset} has changed"):
                db.execute(_TEXT_OR_NAME.sub(lambda found: names.get(found[0], found[0]), statement).encode())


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
        cause = _STAGING_SCHEMA.sub("", f"{error.diag.message_primary}{detail}")
        raise SchemaError(f"{what}: {cause}. Nothing was changed. Change or drop that, then try again.") from error
