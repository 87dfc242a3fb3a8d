"""One reading of a table or query, kept in a file with no name."""

import hashlib
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any

import sqlalchemy as sa
from msgspec import Struct

from intakt.errors import UsageError
from intakt.formats import sql_rows
from intakt.sources.database.connection import Link
from intakt.sources.database.dialects.base import FETCHED_ROWS, Column, Kept, Rows
from intakt.sources.database.relation import Relation
from intakt.sources.database.settings import DatabaseSettings
from intakt.sources.database.values import kind_of
from intakt.sources.database.window import Scale, lowest, present_scale, written

SETTLING_SECONDS = 1


class Window(Struct, frozen=True, omit_defaults=True):
    """What the next pull must read. Each start is as `window.written` gives it."""

    start: str = ""
    open: dict[str, str] = {}
    """For each transaction that was open, the earlier start that it needs once it has ended."""


class Pull:
    def __init__(self, source: DatabaseSettings, link: Link, tick: Callable[[], None] = lambda: None) -> None:
        """`tick` is called as the work goes on."""
        self._source, self._link, self.tick = source, link, tick
        schema, _, table = (source.table or "").rpartition(".")
        self._relation = Relation(table or None, schema or None, source.query, is_filtered=bool(source.cursor))
        self.name = (source.table or "query") + sql_rows.SUFFIX
        self.file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self.names: list[str] = []
        self.window = Window()
        self.is_recent = bytearray()
        """For each row, whether it lies in the window that was asked for."""
        self.digest = self.next_digest = 0
        """Of the rows in that window, and of those in the next. A sum does not depend on their order."""

    def read(self, before: Window, kept: Kept, *, everything: bool) -> None:
        with self._link.transaction() as db:
            columns = self._link.dialect.columns(db, self._relation, kept)
            names, rows = self._link.dialect.rows(db, self._statement(db, columns, before, everything=everything))
            self.names = names[:-2] if self._source.cursor else names
            self._write(columns or [self._link.dialect.undeclared(name) for name in self.names], rows)

    def try_out(self) -> bool:
        """Start it and take one row. Return whether the source tells of its open transactions."""
        with self._link.transaction() as db:
            columns = self._link.dialect.columns(db, self._relation, lambda _: "text")
            tells = self._link.dialect.open_transactions(db) is not None
            next(self._link.dialect.rows(db, self._statement(db, columns, None, everything=True))[1], None)
            return tells

    def open(self) -> IO[bytes]:
        """Only one may be read at a time."""
        self.file.flush()
        stream = open(self.file.fileno(), "rb", closefd=False)  # noqa: SIM115
        stream.seek(0)
        return stream

    def keep_only(self, positions: Iterable[int], *, recent: bool, deletions: Iterable[bytes]) -> tuple[int, int]:
        """Cut the file down to these rows, with the recent ones or without, and add the lines of deletions.

        Return how many rows it then has, and the digest of those that are not in it for being recent.
        """
        chosen = bytearray(len(self.is_recent))
        for position in positions:
            chosen[position - 1] = True
        whole, self.file = self.file, tempfile.TemporaryFile()  # noqa: SIM115
        count = digest = 0
        with whole:
            whole.seek(0)
            self.file.write(whole.readline())
            for is_chosen, is_recent, line in zip(chosen, self.is_recent, whole, strict=False):
                if is_chosen or (recent and is_recent):
                    self.file.write(line)
                    count, digest = count + 1, digest + (_hash(line) if is_chosen else 0)
        for line in deletions:
            self.file.write(line)
            count, digest = count + 1, digest + _hash(line)
        self.file.write(sql_rows.end_line(count))
        return count, digest

    def close(self) -> None:
        self.file.close()

    def _statement(
        self, db: sa.Connection, columns: list[Column] | None, before: Window | None, *, everything: bool
    ) -> sa.Executable:
        """With a cursor, two last columns say whether a row is in the present window, and in the next."""
        source, fetched = self._source, fetched_columns(db, columns or ())
        if not source.cursor:
            return self._relation.select(fetched) if fetched else self._relation.whole()
        scale = present_scale(db, self._relation.rows, _cursor_among(columns or [], source.cursor), source.look_back)
        start = self._start(db, scale, before) if before else None
        flags = scale.flag(start, "intakt_recent"), scale.flag(scale.start, "intakt_next")
        return self._relation.select(fetched).add_columns(*flags).where(scale.holds(None if everything else start))

    def _start(self, db: sa.Connection, scale: Scale, before: Window) -> Any:
        """Of this pull's window. It notes the next one's.

        The order matters: the cursor's top is read first, then the open transactions, and the rows last.

        A transaction that is not listed has then either ended, so that its rows are read, or began above that top.
        """
        still_open = self._link.dialect.open_transactions(db) or set()
        deadline = time.monotonic() + SETTLING_SECONDS
        # After a first pull, one that stays open makes a later pull read everything again.
        while still_open and scale.start is not None and not before.start and time.monotonic() < deadline:
            time.sleep(SETTLING_SECONDS / 8)
            still_open &= self._link.dialect.open_transactions(db) or set()
        self.window = Window(written(scale.start), {name: before.open.get(name, before.start) for name in still_open})
        ended = [start for name, start in before.open.items() if name not in still_open]
        return lowest(scale.start, *map(scale.read, [before.start, *ended]))

    def _write(self, columns: Sequence[Column], rows: Rows) -> None:
        width, states = len(columns), [column.state for column in columns]
        head = sql_rows.head_line(self.names, [column.type and kind_of(column.type) for column in columns])
        self.file.write(head)
        self.digest = self.next_digest = _hash(head)
        for row in rows:
            values = [None if value is None else state(value) for state, value in zip(states, row, strict=False)]
            self.file.write(line := sql_rows.row_line(values))
            is_recent, is_next = row[width:] or (True, True)
            self.is_recent.append(int(is_recent))
            if not len(self.is_recent) % FETCHED_ROWS:
                self.tick()
            hashed = _hash(line) if is_recent else 0
            self.digest += hashed
            self.next_digest += hashed if is_next else 0
        self.file.write(sql_rows.end_line(len(self.is_recent)))


def fetched_columns(
    db: sa.Connection, columns: Sequence[Column], *, always: bool = False
) -> list[sa.ColumnElement[Any]]:
    """None at all where a star will do."""
    if not (always or any(column.fetched_as for column in columns)):
        return []
    quote = db.dialect.identifier_preparer.quote_identifier
    return [
        sa.literal_column(each.fetched_as.format(quote(each.name).replace("%%", "%"))).label(each.name)
        if each.fetched_as
        else sa.column(sa.quoted_name(each.name, True))
        for each in columns
    ]


def _cursor_among(columns: Sequence[Column], cursor: str) -> Column:
    """SQLite would take an unknown name in quotes for a text."""
    exact = [column for column in columns if column.name == cursor]
    if found := exact or [column for column in columns if column.name.lower() == cursor.lower()]:
        return found[0]
    names = ", ".join(column.name for column in columns)
    raise UsageError(f"there is no column {cursor} for the `cursor`. Choose from: {names}.")


def _hash(line: bytes) -> int:
    return int.from_bytes(hashlib.sha256(line).digest()[:16])
