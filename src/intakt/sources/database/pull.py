"""Pulls rows into a file, and hands it in if they differ from those of the last pull."""

import hashlib
import re
import tempfile
from contextlib import nullcontext
from typing import IO, Any, NamedTuple

import sqlalchemy as sa

from intakt.errors import UsageError
from intakt.formats import sql_rows
from intakt.sources.base import FeedContext, File, Move, Parcel, Reader
from intakt.sources.database.connection import Link
from intakt.sources.database.settings import DatabaseSettings
from intakt.sources.database.values import loosely_stated, stated
from intakt.sources.database.window import present_window

PULL = "pull"
"""The feed's one cursor."""
FETCHED_ROWS = 1000
FEWEST_POLL_SECONDS = 0.05


class _Memory(NamedTuple):
    settings: str = ""
    """A hash of those that decide the rows."""
    digest: str = ""
    """Of the rows that the next pull finds if nothing changes."""
    window: str = ""


class TableReader(Reader):
    def __init__(self, source: DatabaseSettings, feed: FeedContext) -> None:
        self._source, self._link = source, Link(source)
        self._cursor = feed.cursors([PULL]).get(PULL)
        choices = (self._link.address, source.table, source.query, source.cursor, source.look_back)
        self._settings = hashlib.sha256(repr(choices).encode()).hexdigest()[:16]
        self._file: IO[bytes] | None = None

    def read(self) -> Parcel:
        self.close()
        memory = _Memory(*(self._cursor or "").split(" ", 2))
        memory = memory if memory.settings == self._settings else _Memory()
        self._file = file = tempfile.TemporaryFile()  # noqa: SIM115
        with self._link.transaction() as db:
            statement, window = self._statement(db, memory)
            with db.execute(statement, execution_options={"yield_per": FETCHED_ROWS}) as result:
                found, kept = self._write(result, file)
        rest = max(self._source.poll_seconds, FEWEST_POLL_SECONDS)
        if found == memory.digest:
            self.close()
            return Parcel(drained=True, rest=rest)
        file.seek(0)
        return Parcel(
            files=[File((self._source.table or "query") + sql_rows.SUFFIX, lambda: nullcontext(file))],
            cursors={PULL: Move(self._cursor, " ".join(_Memory(self._settings, kept, window)))},
            drained=True,
            rest=rest,
        )

    def acknowledge(self, parcel: Parcel) -> None:
        self._cursor = parcel.cursors[PULL].after if parcel.cursors else self._cursor
        self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def remarks(self) -> list[str]:
        with self._link.transaction() as db:
            db.execute(self._statement(db, _Memory())[0], execution_options={"yield_per": 1}).close()
        return ["a pull by a cursor does not see that a row was deleted"] if self._source.cursor else []

    def _statement(self, db: sa.Connection, memory: _Memory) -> tuple[sa.Executable, str]:
        """The pull, and the next one's window. With a cursor, a last column tells the rows in that window."""
        # As a column and not as text, it would give its own name to a table's only one.
        source, everything = self._source, sa.text("pulled.*")
        # A colon would start a parameter, and a last comment would swallow the bracket after it.
        query = sa.text(re.sub(r"[;\s]+$", "", source.query or "").replace(":", r"\:") + "\n")
        if source.table:
            schema, _, table = source.table.rpartition(".")
            rows: sa.FromClause = sa.table(table, schema=schema or None).alias("pulled")
        elif source.cursor:
            rows = query.columns().subquery("pulled")
        else:
            return query, ""
        whole = sa.select(everything).select_from(rows)
        if not source.cursor:
            return whole, ""
        window = present_window(db, rows, _column_named(db, whole, source.cursor), source.look_back)
        in_window = sa.case((window.holds(), 1), else_=0).label("intakt_in_window")
        return whole.add_columns(in_window).where(window.earlier(memory.window).holds()), window.text()

    def _write(self, result: sa.CursorResult[Any], file: IO[bytes]) -> tuple[str, str]:
        """Return the digests of all the rows, and of those in the next window. A sum does not depend on their order."""
        columns = list(result.keys())[: -1 if self._source.cursor else None]
        convert, width, count = loosely_stated if self._link.kind == "sqlite" else stated, len(columns), 0
        file.write(head := sql_rows.head_line(columns))
        found = kept = _hash(head)
        for row in result:
            file.write(line := sql_rows.row_line([convert(value) for value in row[:width]]))
            count, found = count + 1, found + (hashed := _hash(line))
            kept += hashed if len(row) == width or row[-1] else 0
        file.write(sql_rows.end_line(count))
        return f"{found:x}", f"{kept:x}"


def _column_named(db: sa.Connection, whole: sa.Select[Any], cursor: str) -> str:
    """SQLite would take an unknown name in quotes for a text."""
    names: list[str] = list(db.execute(whole.where(sa.false())).keys())
    if found := [name for name in names if name == cursor] or [n for n in names if n.lower() == cursor.lower()]:
        return found[0]
    raise UsageError(f"there is no column {cursor} for the `cursor`. Choose from: {', '.join(names)}.")


def _hash(line: bytes) -> int:
    return int.from_bytes(hashlib.sha256(line).digest())
