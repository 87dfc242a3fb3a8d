"""Finds updates and deletions in tables of which the log has only the inserts, before any write could miss them.

Each such table has a checksum of the rows that were delivered. An audit needs no slot, and so waits for no open
transaction: it scans the table in a plain snapshot, and the delivery ends with the last transaction that this one sees.

Only the young rows are fetched. An update gives a row a new `xmin`, so the old ones are as they were for as long as
there are as many of them. A false alarm costs only a copy.
"""

import time
from collections import deque
from collections.abc import Collection, Generator, Mapping
from dataclasses import dataclass
from operator import mul
from typing import NamedTuple
from zlib import crc32

import psycopg
from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.sources.replica.postgres import session
from intakt.sources.replica.postgres.catalog import SourceTable
from intakt.sources.replica.postgres.snapshot import EVERY_ROW, lock, rows_of

SQL = Statements(__file__)
# So that the source is not read without a pause, the next scan waits for so many times the length of the last.
BUSY_REST, IDLE_REST = 2, 20
SLOW_SECONDS = 1
MOST_YOUNG_ROWS = 5000
NOTICE = (
    "every write waits for a {} of {}, of which the log has only the inserts. "
    "Give it a primary key, or REPLICA IDENTITY FULL."
)
_XIDS = 2**32


@dataclass
class Tally:
    rows: int = 0
    checksum: int = 0
    """The order of the rows does not matter. Squaring keeps two that exchange a value from cancelling out."""

    def add(self, lines: Collection[bytes]) -> None:
        codes = list(map(crc32, lines))
        self.rows += len(codes)
        self.checksum += sum(map(mul, codes, codes))


class Settled(NamedTuple):
    """A table's old rows: those that were written before `horizon`, below which every transaction had ended."""

    horizon: int
    rows: int
    checksum: int


class _Snapshot(NamedTuple):
    xmin: int
    xmax: int
    running: set[int]

    def sees(self, xid: int) -> bool:
        return (xid - self.xmax) % _XIDS >= _XIDS // 2 and xid not in self.running


@dataclass
class Audit:
    snapshot: _Snapshot
    found: dict[str, int]
    expected: dict[str, int]
    since: int
    until: int
    """Where the log ended before the snapshot, and after it."""
    has_ended: bool = False
    is_overtaken: bool = False
    """The changes so far include a transaction that the snapshot does not see."""

    def is_over(self, position: int) -> bool:
        return self.has_ended or position >= self.until


class Checksums:
    """Of the rows that the log has brought so far."""

    def __init__(self, sums: dict[str, int]) -> None:
        self.sums = sums
        self.audit: Audit | None = None
        self.latest = deque[int](maxlen=1000)
        """The last transactions. The log has a commit a moment before other sessions see it."""
        self._affected = [sums]

    def begin(self, xid: int) -> bool:
        """True if the audit ends ahead of this transaction.

        Commits may become visible in another order than the log's, so checksums that differ here may yet agree.
        """
        self.latest.append(xid)
        self._affected = [self.sums]
        if not (audit := self.audit):
            return False
        if audit.snapshot.sees(xid):
            self._affected.append(audit.expected)
        elif audit.found == audit.expected and not audit.is_overtaken:
            audit.has_ended = True
        else:
            audit.is_overtaken = True
        return audit.has_ended

    def add(self, name: str, line: bytes) -> None:
        for sums in self._affected:
            sums[name] += crc32(line) ** 2

    def clear(self, name: str) -> None:
        for sums in self._affected if name in self.sums else ():
            sums[name] = 0


class Auditor:
    """Its generators halt after each batch of rows."""

    def __init__(self, settled: dict[str, Settled]) -> None:
        self.settled = settled
        self.audited = 0
        """The position up to which every update and deletion has been found."""
        self._notices, self._seconds = dict[str, str](), dict[str, float]()
        self._scanned_at = self._copied_at = 0.0

    @property
    def notices(self) -> list[str]:
        return list(self._notices.values())

    def is_due(self, position: int, *, has_changes: bool) -> bool:
        now, seconds = time.monotonic(), sum(self._seconds.values())
        rest = BUSY_REST * seconds if has_changes else max(IDLE_REST * seconds, SLOW_SECONDS)
        is_rested = now >= max(self._scanned_at + rest, self._copied_at + SLOW_SECONDS * bool(self._notices))
        return is_rested and (has_changes or position > self.audited)

    def start(self, db: Connection, tables: Mapping[str, SourceTable], checksums: Checksums) -> Generator[None]:
        """Between two transactions of the log. No audit starts if a table is locked, or a commit is not yet visible."""
        found, since, self._seconds = dict.fromkeys(tables, -1), session.end_of_log(db), {}
        with db.transaction(force_rollback=True):
            SQL.run(db, "isolate")
            snapshot = _snapshot(db)
            try:
                if not (all(map(snapshot.sees, checksums.latest)) and lock(db, tables.values())):
                    return
                for name, table in tables.items():
                    started = time.monotonic()
                    yield from self.scan(db, table, found)
                    self._seconds[name] = time.monotonic() - started
            except psycopg.ProgrammingError:  # it has been altered
                pass
        self._scanned_at = time.monotonic()
        checksums.latest.clear()
        checksums.audit = Audit(snapshot, found, dict(checksums.sums), since, session.end_of_log(db))

    def finish(self, tables: Mapping[str, SourceTable], checksums: Checksums) -> list[str]:
        """The tables that differ."""
        audit, checksums.audit = checksums.audit, None
        assert audit
        differing = [name for name, found in audit.found.items() if found != audit.expected[name]]
        waits = {name: "scan" for name, seconds in self._seconds.items() if seconds > SLOW_SECONDS}
        waits |= dict.fromkeys(differing, "copy")
        self._notices = {name: NOTICE.format(work, tables[name].label) for name, work in waits.items()}
        self.audited = audit.since
        return differing

    def note_copy(self, position: int, keyless: Collection[str]) -> None:
        self.audited = position
        self._scanned_at = self._copied_at = time.monotonic()
        self._notices = {name: notice for name, notice in self._notices.items() if name in keyless}

    def scan(self, db: Connection, table: SourceTable, checksums: dict[str, int]) -> Generator[None]:
        """Note the table's checksum in the session's snapshot."""
        name, snapshot = table.table.name, _snapshot(db)
        old, whole = self.settled[name], None
        if snapshot.xmax - old.horizon < _XIDS // 4:
            young = yield from _tally(db, table, _written_since(old.horizon))
            leaves = (sql.Identifier(leaf.schema, leaf.name) for leaf in table.leaves)
            if sum(SQL.value(db, "count", table=leaf) for leaf in leaves) == old.rows + young.rows:
                whole = Tally(old.rows + young.rows, old.checksum + young.checksum)
                if young.rows > MOST_YOUNG_ROWS and snapshot.xmin > old.horizon:
                    yield from self.settle(db, table, whole)
        if not whole:
            whole = yield from _tally(db, table, EVERY_ROW)
            yield from self.settle(db, table, whole)
        checksums[name] = whole.checksum

    def settle(self, db: Connection, table: SourceTable, whole: Tally) -> Generator[None]:
        """Given all the table's rows in the session's snapshot."""
        horizon = _snapshot(db).xmin
        young = yield from _tally(db, table, _written_since(horizon))
        self.settled[table.table.name] = Settled(horizon, whole.rows - young.rows, whole.checksum - young.checksum)


def _snapshot(db: Connection) -> _Snapshot:
    xmin, xmax, running = SQL.value(db, "snapshot").split(":")
    return _Snapshot(int(xmin), int(xmax), {int(xid) % _XIDS for xid in running.split(",") if xid})


def _written_since(horizon: int) -> sql.Composed:
    return SQL.compose("written_since", xid=sql.Literal(str(max(horizon % _XIDS, 3))))


def _tally(db: Connection, table: SourceTable, condition: sql.Composable) -> Generator[None, None, Tally]:
    tally = Tally()
    for rows in rows_of(db, table, condition):
        tally.add(rows)
        yield
    return tally
