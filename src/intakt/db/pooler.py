"""Refuses a pooler in transaction mode, behind which a session's settings, locks and statements would go astray."""

import select
from collections.abc import Callable
from contextlib import closing

from intakt.db.statements import Connection
from intakt.errors import UsageError

PROBES, PROBE_SECONDS = 3, 2


def is_pooled(db: Connection) -> bool:
    """A pooler makes up the process id that it tells a client."""
    return _server_process(db) != db.info.backend_pid


def refuse_transaction_mode(db: Connection, connect: Callable[[], Connection]) -> None:
    """There a second client gets this one's idle server process, or this one gets another. Nothing is left behind."""
    own = _server_process(db)
    with closing(connect()) as other:
        for _ in range(PROBES):
            other.pgconn.send_query(b"select pg_backend_pid()")
            if not select.select([other.pgconn.socket], [], [], PROBE_SECONDS)[0]:
                break  # the pool has no process to spare
            (result, *_) = list(iter(other.pgconn.get_result, None))
            if result.get_value(0, 0) == str(own).encode():
                raise _refusal()
    if any(_server_process(db) != own for _ in range(PROBES)):
        raise _refusal()


def _server_process(db: Connection) -> int:
    return int(db.execute("select pg_backend_pid()").fetchall()[0][0])


def _refusal() -> UsageError:
    return UsageError(
        "INTAKT_DATABASE_URL leads to a pooler in transaction mode, and Intakt needs a session of its own for its "
        "locks. Give the address of PostgreSQL itself, or of a pool with pool_mode = session."
    )
