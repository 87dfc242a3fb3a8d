"""Sessions on the source. All of them print values alike, or equal rows of a copy and of the log would differ."""

import re
import selectors
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UnavailableError, UsageError
from intakt.secret_values import Secret, conceal
from intakt.sources.replica.settings import ReplicaSettings

SQL = Statements(__file__)
# A server that vanishes without a word must not leave the feed waiting for ever.
DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "tcp_user_timeout": "60000",
    "application_name": "intakt replica",
}
# A slot, table, column or schema that was dropped or made just after the catalog was read.
_OVERTAKEN = ("42704", "42P01", "42703", "3F000", "42710", "42809")
_SCHEME = re.compile(r"^postgres(?:ql)?(?:\+\w+)?://")
_Selector = getattr(selectors, "PollSelector", selectors.DefaultSelector)  # for one wait, it is the cheapest


def is_postgres(source: ReplicaSettings) -> bool:
    return bool(_SCHEME.match(_url(source)))


def connect(source: ReplicaSettings, *, replication: bool = False, reads_log: bool = False) -> Connection:
    """In autocommit mode. A replication session takes only statements without parameters.

    One that `reads_log` takes raw text as it is, since the server would fail for ever on a byte that is no UTF-8.
    """
    settings = {**DEFAULTS, **_parts(source), "client_encoding": "utf8"}
    if "," in settings.get("host", ""):
        settings.setdefault("target_session_attrs", "primary")
    if replication:
        settings["replication"] = "database"
    db = Connection.connect(make_conninfo(**settings), autocommit=True, prepare_threshold=None)
    try:
        SQL.run(db, "settings")
        if reads_log and has_raw_text(db):
            SQL.run(db, "take_raw_text")
    except BaseException:
        db.close()
        raise
    return db


def has_raw_text(db: Connection) -> bool:
    return db.info.parameter_status("server_encoding") == "SQL_ASCII"


def lsn(text: str) -> int:
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)


def lsn_text(position: int) -> str:
    return f"{position >> 32:X}/{position & 0xFFFFFFFF:X}"


def end_of_log(db: Connection) -> int:
    """A position after every commit so far, which the log will reach soon even if nobody writes."""
    inserted, flushed = map(lsn, SQL.run(db, "log_positions").fetchall()[0])
    if inserted > flushed:
        SQL.run(db, "commit_nothing")
    return inserted


def copied_rows(db: Connection, query: sql.Composed, batch_bytes: int = 1 << 20) -> Iterator[list[bytes]]:
    """The lines of a COPY, past psycopg's own loop, which takes several times as long as the server."""
    connection, rows, size = db.pgconn, [], 0
    if (result := connection.exec_(query.as_bytes(db))).status != ExecStatus.COPY_OUT:
        raise error_from_result(result)
    while (found := connection.get_copy_data(1))[0] >= 0:  # libpq's own waiting would stop every other thread
        if not found[0]:
            wait_for(db, 1)
            continue
        rows.append(bytes(found[1]))
        if (size := size + found[0]) > batch_bytes:
            yield rows
            rows, size = [], 0
    last_result(db)
    yield rows


def wait_for(db: Connection, seconds: float) -> None:
    """Take in what the server sends within this time."""
    with _Selector() as ready:
        ready.register(db.pgconn.socket, selectors.EVENT_READ)
        ready.select(seconds)
    db.pgconn.consume_input()


def next_result(db: Connection) -> PGresult | None:
    while db.pgconn.is_busy():
        wait_for(db, 1)
    return db.pgconn.get_result()


def last_result(db: Connection) -> PGresult:
    """Of a statement that was sent through libpq itself. Raise its error."""
    results = list(iter(lambda: next_result(db), None))
    for result in results:
        if result.status == ExecStatus.FATAL_ERROR:
            raise error_from_result(result)
    return results[-1]


@contextmanager
def translate_errors() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        cause = " ".join((error.diag.message_primary or str(error).strip().split("\n")[0]).split()).rstrip(".")
        if isinstance(error, psycopg.OperationalError | psycopg.InternalError) or error.sqlstate in (None, *_OVERTAKEN):
            raise UnavailableError(
                f"its source cannot be read at present: {cause}. Check that it is up, and run `intakt check`."
            ) from None
        if isinstance(error, psycopg.errors.CharacterNotInRepertoire | psycopg.errors.UntranslatableCharacter):
            raise IntaktError(
                f"its source holds a text that cannot be sent as UTF-8: {cause}. Correct that value there. "
                "Its log keeps the old one, so then run `intakt release FEED`, and the replica copies its tables anew."
            ) from None
        raise IntaktError(f"its source refuses: {cause}. Run `intakt check`.") from None


def _url(source: ReplicaSettings) -> str:
    return (source.url.reveal() if isinstance(source.url, Secret) else source.url or "").strip()


def _parts(source: ReplicaSettings) -> dict[str, str]:
    try:
        parts = {name: str(each) for name, each in conninfo_to_dict(_SCHEME.sub("postgresql://", _url(source))).items()}
    except psycopg.ProgrammingError as error:  # its message may quote the password
        if unknown := re.search(r'URI query parameter: "(\w+)"', str(error)):
            raise UsageError(f"`url` has the parameter {unknown[1]}, which libpq does not know. Take it out.") from None
        parts = None
    if (
        parts is None
        or "@" in parts.get("host", "") + parts.get("dbname", "")
        or parts.get("port", "").strip("0123456789,")
    ):
        raise UsageError(
            "`url` is no address such as postgresql://USER@HOST/DATABASE. In a password, write @ as %40 and / as %2F."
        )
    conceal(parts.get("password", ""))
    return parts | ({"password": source.password.reveal()} if source.password else {})
