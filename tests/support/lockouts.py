"""Counts the rows that Intakt reads or writes while it keeps readers out of a relation. No clock is involved."""

from collections import Counter
from contextlib import contextmanager

import psycopg
import pytest
from psycopg.pq import TransactionStatus

from intakt.db.statements import Connection

USERS = "oid >= 16384 and relnamespace is distinct from to_regnamespace('intakt_ledger')"
STATE = f"""
select array(
    select relation from pg_locks where pid = pg_backend_pid() and mode = 'AccessExclusiveLock' and relation > 0
), (
    select json_object_agg(oid, pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_tuples_inserted(oid))
    from pg_class where {USERS}
)"""
SEEN_BY_OTHERS = f"select from pg_class where oid = any(%s) and relpersistence <> 't' and {USERS}"


class Lockouts:
    statements = 0
    """Those that ran while readers were locked out."""

    def __init__(self):
        self.rows = Counter()
        """By statement, the rows that it touched meanwhile."""


@contextmanager
def lockouts(url):
    """Looks at the server's own counts after each statement of this process's sessions."""
    found, latest, execute = Lockouts(), {}, psycopg.Connection.execute

    def watched(db, query, *arguments, **options):
        cursor = execute(db, query, *arguments, **options)
        if db.info.transaction_status == TransactionStatus.INTRANS:
            locked, counts = execute(db, STATE, prepare=False).fetchone()
            before, latest[db] = latest.get(db, counts or {}), counts or {}
            if locked and observer.execute(SEEN_BY_OTHERS, [locked]).rowcount:
                found.statements += 1
                if rows := sum(max(count - before.get(id_, 0), 0) for id_, count in latest[db].items()):
                    found.rows[str(query)] += rows
        return cursor

    with psycopg.connect(url, autocommit=True) as observer, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Connection, "execute", watched)
        yield found


@contextmanager
def no_rows_under_lock(url):
    with lockouts(url) as found:
        yield
    assert not found.rows, dict(found.rows)
