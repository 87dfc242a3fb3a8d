r"""A replica's delivery: one file that takes several tables from one state of their source to a later one.

A reader makes it like this, whether it follows a log or polls. The job then writes all the tables in one write.

    writer = Writer()
    writer.copy(Table("customer", (Column("id", "integer"), Column("name", "text")), key=("id",)), chunks)
    changes = writer.changes(orders)                   # or only what differs from the last delivery, in order
    changes.add(UPDATE, line(["17", None, "open"]))    # with a key, INSERT and UPDATE both mean "it is now so"
    changes.add(DELETE, line(["18", None, None]))      # the key is enough; without a key, the whole row
    writer.gone("old_table")                           # its records are removed, and its history stays
    return ReplicaParcel(files=[delivery_file(writer, name)], cursors={POSITION: Move(before, after)})

- These last two are in `sources/replica/delivery.py`. Close the writer once the parcel is acknowledged.
- A table that the file does not name stays as it is. Its first delivery is a `copy`, and so is the first after its
  description has changed. A copy may be empty, and only its difference to the dataset is written.
- A type is written as PostgreSQL writes it, and a value as text that PostgreSQL reads as that type. Nothing is
  inferred or skipped: a value that does not fit fails the job. Spell equal values alike, or they count as changed.
- Move the cursor POSITION with every delivery. The engine removes it when the datasets can no longer be trusted to
  follow the deliveries, as after a job was given up. A reader that finds none must copy every table.

The first line is a `Head` in JSON. Each section's rows follow in its order, as the lines of a text COPY. In a section
of changes, each line starts with one more field, its mark. A row's position is the number of its line. This is a stored
format.
"""

import io
import tempfile
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import IO, Any

import msgspec
from msgspec import Struct

from intakt.errors import InputError
from intakt.limits import MIB
from intakt.schema.spec import Mask

FORMAT, VERSION = "replica", 1
POSITION = "position"
INSERT, UPDATE, DELETE = b"I", b"U", b"D"
MOVE = b"M"
"""An update that changed the key. The line before it is the DELETE of the old key."""
NULL = b"\\N"
UNCHANGED = b"\\u"
"""In an UPDATE or a MOVE, stands for the value that the row had before. COPY never writes it."""
BUFFER_BYTES = 8 * MIB
_ESCAPES = {b"\\": b"\\\\", b"\t": b"\\t", b"\n": b"\\n", b"\r": b"\\r", b"\b": b"\\b", b"\f": b"\\f", b"\v": b"\\v"}


class Column(Struct, frozen=True, omit_defaults=True):
    name: str
    type: str
    id: str = ""
    """What the source knows it by under any name, if it has such a thing. A renamed column then keeps its history."""
    mask: Mask | None = None
    """Set by the engine, once its values are masked."""


class Table(Struct, frozen=True, omit_defaults=True):
    name: str
    """The dataset's name less its schema, such as `table_names` gives."""
    columns: tuple[Column, ...]
    """Empty for a table that is gone."""
    key: tuple[str, ...] = ()


class Section(Struct, kw_only=True, frozen=True, omit_defaults=True):
    table: Table
    rows: int
    size: int
    is_whole: bool = False
    """The table holds nothing else: it was copied, or emptied before these changes."""
    has_marks: bool = False
    unchanged: tuple[int, ...] = ()
    """The columns, counted from 0, in which any row has UNCHANGED."""
    removed: tuple[int, ...] = ()
    """The positions of rows that were taken out. The rows after them keep theirs, and `rows` counts those left."""


class Head(Struct, frozen=True):
    intakt_replica: int
    sections: list[Section]
    source: dict[str, str]
    """Where the source stood, for a person who reads the file."""


def escape(value: bytes) -> bytes:
    for special, escaped in _ESCAPES.items():
        value = value.replace(special, escaped)
    return value


def line(values: Iterable[str | None]) -> bytes:
    """A row as COPY writes it, with its line end."""
    return b"\t".join(NULL if value is None else escape(value.encode()) for value in values) + b"\n"


class Rows:
    """One table's part of a delivery that is being written."""

    def __init__(self, writer: "Writer", table: Table, *, is_whole: bool, has_marks: bool) -> None:
        self._writer, self.table, self._is_whole, self._has_marks = writer, table, is_whole, has_marks
        self._count = 0
        self._buffer: list[bytes] = []
        self.extents: list[tuple[int, int]] = []
        self.unchanged: set[int] = set()
        """Whoever adds a line with UNCHANGED notes its columns here."""

    def add(self, mark: bytes, row: bytes) -> None:
        self._buffer += (mark, b"\t", row)
        self._count += 1
        self._writer.count(1, len(row))

    def add_lines(self, lines: bytes) -> None:
        self._buffer.append(lines)
        self._count += (count := lines.count(b"\n"))
        self._writer.count(count, len(lines))

    def truncate(self) -> None:
        """The table is emptied here, so that the changes so far no longer matter."""
        self._is_whole, self._count, self._buffer, self.extents, self.unchanged = True, 0, [], [], set()

    def flush(self, spool: IO[bytes]) -> None:
        if self._buffer:
            self.extents.append((spool.seek(0, io.SEEK_END), spool.write(b"".join(self._buffer))))
            self._buffer = []

    def section(self) -> Section:
        return Section(
            table=self.table,
            rows=self._count,
            size=sum(size for _, size in self.extents),
            is_whole=self._is_whole,
            has_marks=self._has_marks,
            unchanged=tuple(sorted(self.unchanged)),
        )


class Writer:
    """Gathers a delivery of any size in a file with no name, so that a killed process leaves nothing behind."""

    def __init__(self) -> None:
        self.source: dict[str, str] = {}
        self.rows = self.size = self._flushed = 0
        self._tables: dict[str, Rows] = {}
        self._spool: IO[bytes] = tempfile.SpooledTemporaryFile(BUFFER_BYTES)  # noqa: SIM115

    def __bool__(self) -> bool:
        return bool(self._tables)

    def copy(self, table: Table, chunks: Iterable[bytes] = ()) -> Rows:
        """All the table's rows, in place of anything that it had so far. The chunks may be cut anywhere."""
        rows = self._tables[table.name] = Rows(self, table, is_whole=True, has_marks=False)
        for chunk in chunks:
            rows.add_lines(chunk)
        return rows

    def changes(self, table: Table) -> Rows:
        if table.name not in self._tables:
            self._tables[table.name] = Rows(self, table, is_whole=False, has_marks=True)
        return self._tables[table.name]

    def gone(self, name: str) -> None:
        self.copy(Table(name, ()))

    def leave_out(self, name: str) -> None:
        self._tables.pop(name, None)

    def count(self, rows: int, size: int) -> None:
        self.rows += rows
        self.size += size
        if self.size - self._flushed > BUFFER_BYTES:
            self._flush()

    def open(self) -> IO[bytes]:
        """The file as it stands. Only one may be read at a time."""
        self._flush()
        tables = [self._tables[name] for name in sorted(self._tables)]
        head = msgspec.json.encode(Head(VERSION, [rows.section() for rows in tables], self.source)) + b"\n"
        pieces = [(self._spool, *extent) for rows in tables for extent in rows.extents]
        return io.BufferedReader(_Joined([(io.BytesIO(head), 0, len(head)), *pieces]))

    def close(self) -> None:
        self._spool.close()

    def _flush(self) -> None:
        for rows in self._tables.values():
            rows.flush(self._spool)
        self._flushed = self.size


class _Joined(io.RawIOBase):
    """Pieces of other files, each with its start and size, read as one."""

    def __init__(self, pieces: list[tuple[IO[bytes], int, int]]) -> None:
        self._pieces, self._ends, self._at = pieces, list(accumulate(size for _, _, size in pieces)), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._ends[-1])[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        if (number := bisect_right(self._ends, self._at)) == len(self._pieces):
            return 0
        (file, start, size), left = self._pieces[number], self._ends[number] - self._at
        file.seek(start + size - left)
        count: int = file.readinto(memoryview(buffer)[:left])  # type: ignore[attr-defined]
        self._at += count
        return count


def read_head(stream: IO[bytes]) -> Head:
    try:
        head = msgspec.json.decode(stream.readline(), type=Head)
    except msgspec.DecodeError:
        raise InputError("it is no delivery of a replica. Name its format with --format.") from None
    if head.intakt_replica != VERSION:
        raise InputError("it was delivered by a newer Intakt. Upgrade this one.")
    return head


def chunks(stream: IO[bytes], size: int, chunk_bytes: int) -> Iterator[bytes]:
    """The next `size` bytes, in whole lines."""
    while size > 0:
        chunk = stream.read(min(size, chunk_bytes))
        if not chunk.endswith(b"\n"):
            chunk += stream.readline()
        if not chunk.endswith(b"\n") or len(chunk) > size:
            raise InputError("its rows are not those that its first line announces. Restore the file from a backup.")
        size -= len(chunk)
        yield chunk
