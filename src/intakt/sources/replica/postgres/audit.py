"""Finds updates and deletions in tables of which the log has only the inserts.

Each such table has a checksum of the rows that were delivered. An audit reads the table in a snapshot, waits until the
log has brought every transaction that the snapshot saw, and compares. A false alarm costs only a copy.
"""

import time
from collections.abc import Collection, Generator, Iterable, Mapping
from dataclasses import dataclass
from operator import mul
from zlib import crc32

import psycopg

from intakt.db.statements import Connection, Statements
from intakt.sources.replica.postgres import session
from intakt.sources.replica.postgres.catalog import INSERTS, SourceTable
from intakt.sources.replica.postgres.snapshot import rows_of

SQL = Statements(__file__)
REST_SECONDS, REST_FACTOR, ALL_SECONDS = 10, 20, 6 * 3600
_XIDS = 2**32


def checksum(lines: Iterable[bytes]) -> int:
    """Their order does not matter. Squaring keeps two rows that exchange a value from cancelling out."""
    codes = list(map(crc32, lines))
    return int(sum(map(mul, codes, codes)))


@dataclass
class _Audit:
    xmax: int
    running: set[int]
    found: dict[str, int]
    expected: dict[str, int]
    until: int

    def sees(self, xid: int) -> bool:
        return (xid - self.xmax) % _XIDS >= _XIDS // 2 and xid not in self.running


class Checksums:
    def __init__(self, sums: dict[str, int]) -> None:
        self.sums = sums
        self.audit: _Audit | None = None
        self._affected = [sums]

    def begin(self, xid: int) -> None:
        if self.audit or len(self._affected) > 1:
            self._affected = [self.sums, self.audit.expected] if self.audit and self.audit.sees(xid) else [self.sums]

    def add(self, name: str, line: bytes) -> None:
        for sums in self._affected:
            sums[name] += crc32(line) ** 2

    def clear(self, name: str) -> None:
        for sums in self._affected:
            sums[name] = 0

    def start_audit(self, db: Connection, tables: Mapping[str, SourceTable]) -> Generator[None]:
        """Between two transactions of the log. It halts after each batch of rows."""
        found = dict.fromkeys(tables, 0)
        SQL.run(db, "begin")
        _, xmax, running = SQL.value(db, "snapshot").split(":")
        try:
            for name, table in tables.items():
                for rows in rows_of(db, table):
                    found[name] += checksum(rows)
                    yield
        except (psycopg.ProgrammingError, psycopg.errors.LockNotAvailable):  # it is being altered
            found = dict.fromkeys(tables, -1)
        SQL.run(db, "end")
        xids = {int(xid) % _XIDS for xid in running.split(",") if xid}
        self.audit = _Audit(int(xmax), xids, found, dict(self.sums), session.end_of_log(db))

    def verdict(self, position: int) -> list[str]:
        """The tables that differ, once the log has come far enough."""
        if not (audit := self.audit) or position < audit.until:
            return []
        self.audit = None
        return [name for name, found in audit.found.items() if found != audit.expected[name]]


class Schedule:
    """A table is due at the start, when the server has counted updates or deletions in it, and every few hours."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._all_at, self._next_at = time.monotonic() + ALL_SECONDS, 0.0

    def due(self, db: Connection, tables: Mapping[str, SourceTable]) -> dict[str, SourceTable]:
        if (now := time.monotonic()) > self._all_at:
            self._counts, self._all_at = {}, now + ALL_SECONDS
        if now < self._next_at:
            return {}
        before, self._counts = self._counts, self.counts(db, tables)
        return {name: tables[name] for name, count in self._counts.items() if before.get(name) != count}

    def counts(self, db: Connection, tables: Mapping[str, SourceTable]) -> dict[str, int]:
        return {
            name: SQL.value(db, "changes", oids=[leaf.oid for leaf in table.leaves])
            for name, table in tables.items()
            if table.sends == INSERTS
        }

    def note_copied(self, counts: Mapping[str, int], names: Collection[str]) -> None:
        """`counts` are from before the copy's snapshot."""
        self._counts |= {name: count for name, count in counts.items() if name in names}

    def rest(self, started: float) -> None:
        """After an audit, so that the source spends little of its time on them."""
        now = time.monotonic()
        self._next_at = now + max(REST_SECONDS, REST_FACTOR * (now - started))
