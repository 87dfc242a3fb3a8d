"""Reaches the other database, for reading only."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Protocol

import sqlalchemy as sa
from sqlalchemy import exc

from intakt.errors import UnavailableError, UsageError, missing_extra
from intakt.secret_values import Secret, conceal, scrubbed
from intakt.sources.database.dialects.base import Dialect

DIALECTS = {"postgresql": "Postgres", "mysql": "MySql", "sqlite": "Sqlite"}

# It would print a traceback for a cursor that it cannot close on a lost connection, which the pull reports anyway.
logging.getLogger("sqlalchemy").addHandler(logging.NullHandler())


class Address(Protocol):
    """The settings that say where a database is."""

    @property
    def url(self) -> Secret | str | None: ...

    @property
    def path(self) -> Path | None: ...

    @property
    def password(self) -> Secret | None: ...


class Link:
    def __init__(self, source: Address, *, snapshot: bool = False) -> None:
        """With `snapshot`, all statements of a transaction see one state. Otherwise each sees the latest."""
        self._snapshot = snapshot
        url = _url(source)
        self.kind = url.get_backend_name().replace("mariadb", "mysql")
        self.address = str(url.database) if self.kind == "sqlite" else f"{url.host or 'localhost'}/{url.database or ''}"
        self.dialect = _dialect(self.kind)
        url, settings = self.dialect.engine_settings(url, snapshot=snapshot)
        try:
            self._engine = sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True, **settings)
        except (ImportError, exc.NoSuchModuleError) as error:
            raise UsageError(f"there is no driver for {url.drivername}:// ({error}). Install it with pip.") from None

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """It is never committed. Use no other database inside it, whose errors would be taken for this one's."""
        try:
            with self._connect() as db:
                self.dialect.begin(db, snapshot=self._snapshot)
                yield db
        except (exc.StatementError, self._engine.dialect.loaded_dbapi.Error) as error:
            said = str(getattr(error, "orig", error)).split("\nLINE ")[0]
            cause = scrubbed(re.sub(r"\s+", " ", said)).strip(" .")[:400]
            raise UnavailableError(
                f"cannot read the database {self.address}: {cause}. "
                "Check that it is up, and the address, the password, the table or query, and the account's rights."
            ) from None

    def _connect(self) -> sa.Connection:
        try:
            return self._engine.connect()
        except TypeError as error:  # a driver takes the parameters of `url` as keyword arguments
            name = str(error).rpartition(" ")[2]
            raise UsageError(f"`url` has the parameter {name}, which its driver does not know. Take it out.") from None


def _dialect(kind: str) -> Dialect:
    if kind not in DIALECTS:
        return Dialect()
    try:
        module = import_module(f"intakt.sources.database.dialects.{DIALECTS[kind].lower()}")
    except ModuleNotFoundError:
        raise missing_extra("a database source", "databases") from None
    dialect: Dialect = getattr(module, DIALECTS[kind])()
    return dialect


def _url(source: Address) -> sa.URL:
    if source.url is None:
        return sa.URL.create("sqlite", database=str(source.path))
    written = source.url.reveal() if isinstance(source.url, Secret) else source.url
    try:
        url = sa.make_url(re.sub("^postgres:", "postgresql:", written.strip()))
    except (exc.ArgumentError, ValueError):
        url = None
    if url is None or (url.get_backend_name() != "sqlite" and "@" in f"{url.host}{url.database}"):
        raise UsageError(
            "`url` is no address such as postgresql://USER@HOST/DATABASE. In a password, write @ as %40 and / as %2F."
        )
    if url.get_backend_name() == "sqlite" and not url.database:
        raise UsageError("`url` names no SQLite file. Give its `path` instead.")
    for password in (url.password, *url.normalized_query.get("password", ())):
        conceal(password or "")
    return url.set(password=source.password.reveal()) if source.password else url
