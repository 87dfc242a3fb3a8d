"""Reaches the other database, for reading only, and gets its values with nothing rounded."""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import exc

from intakt.errors import UnavailableError, UsageError
from intakt.secret_values import Secret, conceal, scrubbed
from intakt.sources.database.settings import DatabaseSettings
from intakt.sources.database.values import load_exactly

# A server that vanishes without a word must not leave a pull waiting for ever.
POSTGRES_DEFAULTS = {"connect_timeout": "10", "keepalives_idle": "60", "application_name": "intakt source"}
POSTGRES_STYLES = """select set_config('datestyle', 'ISO', true), set_config('intervalstyle', 'iso_8601', true),
                     set_config('extra_float_digits', '3', true)"""
SQLITE_LOCK_SECONDS = 10

# It would print a traceback for a cursor that it cannot close on a lost connection, which the pull reports anyway.
logging.getLogger("sqlalchemy").addHandler(logging.NullHandler())


class Link:
    def __init__(self, source: DatabaseSettings) -> None:
        url = _url(source)
        self.kind = url.get_backend_name()
        self.address = str(url.database) if self.kind == "sqlite" else f"{url.host or 'localhost'}/{url.database or ''}"
        settings: dict[str, Any] = {}
        if self.kind == "sqlite":
            url, settings = sa.make_url("sqlite://"), {"creator": partial(_sqlite, Path(self.address))}
        elif self.kind == "postgresql":
            url = url.set(drivername="postgresql+psycopg", query={**POSTGRES_DEFAULTS, **url.query})
        try:
            self._engine = sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True, **settings)
        except (ImportError, exc.NoSuchModuleError) as error:
            raise UsageError(f"there is no driver for {url.drivername}:// ({error}). Install it with pip.") from None

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """It is never committed."""
        try:
            with self._engine.connect() as db:
                if self.kind == "postgresql":
                    db.execution_options(postgresql_readonly=True).exec_driver_sql(POSTGRES_STYLES)
                    load_exactly(db.connection.driver_connection)
                yield db
        except exc.StatementError as error:
            cause = scrubbed(re.sub(r"\s+", " ", str(error.orig).split("\nLINE ")[0])).strip(" .")[:400]
            raise UnavailableError(
                f"cannot read the database {self.address}: {cause}. "
                "Check that it is up, and the address, the password, the table or query, and the account's rights."
            ) from None


def _url(source: DatabaseSettings) -> sa.URL:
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


def _sqlite(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=SQLITE_LOCK_SECONDS)
    db.execute("pragma query_only = on")
    db.text_factory = partial(bytes.decode, errors="surrogateescape")  # so that broken text is a skip
    return db
