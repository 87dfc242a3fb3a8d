"""Finds updates and deletions in tables of which the log has only the inserts.

Each such table has a checksum of the rows that were delivered. An audit needs no slot, and so waits for no open
transaction: it reads the table in a plain snapshot, and compares once the log has brought all that the snapshot saw.
A false alarm costs only a copy.
"""

import time
from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass
from operator import mul
from typing import NamedTuple
from zlib import crc32

import psycopg

from intakt.db.statements import Connection, Statements
from intakt.sources.replica.postgres import session
from intakt.sources.replica.postgres.catalog import INSERTS, SourceTable
from intakt.sources.replica.postgres.snapshot import rows_of

SQL = Statements(__file__)
RESTLESS_SECONDS = 30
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


class Mark(NamedTuple):
    changes: int = 0
    """The updates and deletions that the server had counted in the table."""
    restless_until: int = 0
    """In seconds of the calendar."""


class Watch:
    """Tells from the server's statistics which of these tables take updates. They come a second or more late.

    For a while after any sign of one, a table is restless: each delivery ends at a snapshot in which it is compared.
    """

    def __init__(self, marks: dict[str, Mark]) -> None:
        self.marks = marks
        self.moved: set[str] = set()
        """Those whose count has moved since they were last compared."""

    def look(self, db: Connection, tables: Mapping[str, SourceTable]) -> None:
        watched = {name: [leaf.oid for leaf in each.leaves] for name, each in tables.items() if each.sends == INSERTS}
        counts = dict(SQL.run(db, "changes", oids=[oid for oids in watched.values() for oid in oids]).fetchall())
        for name, oids in watched.items():
            if (count := sum(counts[oid] for oid in oids)) != self.marks.get(name, Mark()).changes:
                self.marks[name] = Mark(count)
                self.moved.add(name)
                self.note_changed(name)

    def note_changed(self, name: str) -> None:
        self.marks[name] = self.marks.get(name, Mark())._replace(restless_until=int(time.time()) + RESTLESS_SECONDS)

    def restless(self, tables: Mapping[str, SourceTable]) -> list[str]:
        recent = self.moved | {name for name, mark in self.marks.items() if mark.restless_until > time.time()}
        return [name for name, table in tables.items() if table.sends == INSERTS and name in recent]
