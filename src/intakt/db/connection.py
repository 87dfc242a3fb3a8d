"""Where the database is, and sessions on it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from intakt.archive.store import Store
from intakt.db import pooler
from intakt.db.migrate import migrate, stored_version
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UnavailableError, UsageError

SQL = Statements(__file__)
OLDEST_SERVER = 150000

_session_pools: set[str] = set()


@dataclass(frozen=True)
class Database:
    """The server at `url` or, without one, the embedded server in `home`."""

    home: Path
    url: str | None = field(repr=False)
    archive: Callable[[], Store]

    def connect(self) -> Connection:
        """A session in autocommit mode, on a database in the current format."""
        db = self._open()
        db.archive, db.home = self.archive, self.home
        try:
            if db.info.server_version < OLDEST_SERVER:
                raise IntaktError("this PostgreSQL is older than 15. Point INTAKT_DATABASE_URL at 15 or newer.")
            if self.url and self.url not in _session_pools and pooler.is_pooled(db):
                pooler.refuse_transaction_mode(db, self._open)
                _session_pools.add(self.url)
            _check_encoding(db)
            SQL.run(db, "settings")
            db.role = SQL.value(db, "act_as_owner")
            # Frees a killed client's locks even in mid-statement. Not every server platform has it.
            with suppress(psycopg.errors.InvalidParameterValue):
                db.execute("set client_connection_check_interval = '250ms'")
            migrate(db)
        except BaseException:
            db.close()
            raise
        return db

    def _open(self) -> Connection:
        if not self.url:
            from intakt.db import embedded

            return embedded.connect(self.home)
        settings = {"connect_timeout": "10", "application_name": "intakt", **self._parts(), "client_encoding": "utf8"}
        if "," in settings.get("host", ""):  # after a failover, the first of several may be a standby
            settings.setdefault("target_session_attrs", "read-write")
        try:
            return Connection.connect(make_conninfo(**settings), autocommit=True, prepare_threshold=None)
        except psycopg.OperationalError as error:
            cause = str(error).strip().split("\n")[0]
            raise UnavailableError(
                f"cannot reach the database: {cause}. Check that it is up and that INTAKT_DATABASE_URL is right."
            ) from None

    def _parts(self) -> dict[str, str]:
        # The parser's own message would quote the URL, password and all.
        malformed = UsageError(
            "INTAKT_DATABASE_URL is not a PostgreSQL address. Write it as postgresql://USER:PASSWORD@HOST/DATABASE, "
            "with special characters percent-encoded."
        )
        try:
            parts = {name: str(value) for name, value in conninfo_to_dict(self.url or "").items()}
        except psycopg.ProgrammingError:
            raise malformed from None
        # A bare @ or / in a password spills its rest into the host or the port.
        if "@" in parts.get("host", "").removeprefix("@") or parts.get("port", "").strip("0123456789,"):
            raise malformed
        if "@" in parts.get("dbname", ""):
            raise malformed
        return parts


def _check_encoding(db: Connection) -> None:
    """A database that has a ledger already stays open, so that it can be read and rebuilt elsewhere."""
    if (encoding := db.info.parameter_status("server_encoding")) != "UTF8" and not stored_version(db):
        raise UsageError(
            f"the database's encoding is {encoding}, which cannot hold all text as it is. "
            "Use one that is made with `create database NAME encoding 'UTF8' template template0`."
        )


def address(db: Connection, user: str | None = None, password: str | None = None, host: str | None = None) -> str:
    """A URL for the database of this session. It holds no password but the one given."""
    host = host or db.info.host
    login = quote(user or db.info.user, safe="") + (f":{quote(password, safe='')}" if password else "")
    database = quote(db.info.dbname, safe="")
    if host.startswith("/"):
        return f"postgresql://{login}@/{database}?{urlencode({'host': host, 'port': db.info.port}, quote_via=quote)}"
    # Without these, whoever uses the address would trust the network more than Intakt was told to.
    tls = {name: value for name, value in db.info.get_parameters().items() if name in ("sslmode", "sslrootcert")}
    query = f"?{urlencode(tls, quote_via=quote)}" if tls else ""
    return f"postgresql://{login}@{f'[{host}]' if ':' in host else host}:{db.info.port}/{database}{query}"
