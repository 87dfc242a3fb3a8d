"""A slot's messages, out of which the source itself has cut the columns that are left out.

A publication's column list would do that too, but the source could then neither drop nor retype a listed column. So
the slot is read by SQL, and the query takes each change apart. The messages are framed as in the replication protocol.
"""

import json
import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from struct import Struct

import psycopg
from psycopg import sql
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus

from intakt.db.statements import Statements
from intakt.errors import UnavailableError
from intakt.limits import MIB
from intakt.sources.replica.postgres import session
from intakt.sources.replica.postgres.catalog import Leaf, SourceTable
from intakt.sources.replica.postgres.slot import Slot
from intakt.sources.replica.postgres.stream import EPOCH
from intakt.sources.replica.settings import ReplicaSettings

SQL = Statements(__file__)
STRETCH_BYTES = 16 * MIB
REST_SECONDS, WAIT_SECONDS = 0.4, 0.05
_DATA, _KEEPALIVE, _RELATION = Struct(">cQQq"), Struct(">cQq?"), ord("R")
Messages = Generator[bytes | None]
"""None is a halt, in which nothing has come."""


class FilteredStream:
    def __init__(
        self, source: ReplicaSettings, slot: Slot, start: int, confirmed: int, tables: Callable[[], list[SourceTable]]
    ) -> None:
        """It brings the transactions that commit from `start` on, with the chosen columns of the present `tables`."""
        slot.await_release()
        self._source, self._tables, self._slot = source, tables, Slot(session.connect(source), slot.name)
        self.confirmed, self._told, self._is_decoding = confirmed, 0, False
        self._due = self._deadline = 0.0
        self._messages = self._read(start)

    def messages(self, seconds: float) -> Iterator[bytes]:
        """Those that come within this time, or up to the end of a query that has reached the end of the log."""
        self._deadline = time.monotonic() + seconds
        self.tell()
        for message in self._messages:
            if message:
                yield message
            if time.monotonic() >= self._deadline:
                return

    def hurry(self) -> None:
        """Somebody waits for the log up to now, so the next query comes without a rest."""
        self._due = 0.0

    def tell(self) -> None:
        """The server may forget its log up to what is confirmed. A slot serves one session at a time."""
        if self.confirmed > self._told and not self._is_decoding:
            SQL.run(self._slot.db, "quieten")
            SQL.run(self._slot.db, "advance", slot=self._slot.name, position=session.lsn_text(self.confirmed))
            self._told = self.confirmed

    def close(self) -> None:
        with suppress(psycopg.Error, UnavailableError), closing(self._slot.db):
            self._messages.close()
            self._slot.await_release()
            self.tell()

    def _read(self, position: int) -> Messages:
        """Every query decodes from the slot's restart point, so it goes at least as far again, and rests as long."""
        while True:
            started = time.monotonic()
            restart, flushed, now = self._standing(position)
            until = min(flushed, position + max(STRETCH_BYTES, position - restart))
            if until > position:
                with closing(self._changes(position, until)) as changes:
                    yield from _framed(_DATA.pack(b"w", 0, 0, now), changes)
                self._standing(position)
                self.tell()
                position, ended = until, time.monotonic()
                if until == flushed:
                    self._due, self._deadline = ended + max(REST_SECONDS, ended - started), 0.0
            else:
                self._due = started + WAIT_SECONDS
            yield _KEEPALIVE.pack(b"k", position, now, False)
            while time.monotonic() < self._due:
                time.sleep(WAIT_SECONDS)
                yield _KEEPALIVE.pack(b"k", position, now, False)

    def _standing(self, position: int) -> tuple[int, int, int]:
        """The slot's restart point, the end of the log, and the server's time."""
        name = self._slot.name
        if not (row := SQL.run(self._slot.db, "standing", slot=name, position=session.lsn_text(position)).fetchone()):
            raise UnavailableError(f"the slot {name} was dropped or advanced. The feed will copy its tables anew.")
        return row[0], row[1], int((row[2] - EPOCH) * 1e6)

    def _changes(self, position: int, until: int) -> Messages:
        """In a session of its own, since some releases of `pgoutput` keep memory for each use."""
        plans = {f"{leaf.oid:08x}": _plan(table, leaf) for table in self._tables() for leaf in table.leaves}
        query = SQL.compose(
            "changes",
            slot=sql.Literal(self._slot.name),
            publications=sql.Literal(",".join(self._slot.publications.values())),
            position=sql.Literal(session.lsn_text(position)),
            until=sql.Literal(session.lsn_text(until)),
            plans=sql.Literal(json.dumps(plans)),
        )
        with closing(session.connect(self._source, reads_log=True)) as db:
            SQL.run(db, "quieten")
            db.execute(query)
            connection, self._is_decoding = db.pgconn, True
            connection.send_query(SQL.compose("fetch").as_bytes(db))
            connection.set_single_row_mode()
            try:
                while True:
                    while connection.is_busy():
                        session.wait_for(db, WAIT_SECONDS)
                        yield None
                    if not (result := connection.get_result()):
                        return
                    self._is_decoding = False
                    if result.status == ExecStatus.FATAL_ERROR:
                        raise error_from_result(result)
                    if result.ntuples:
                        yield bytes(result.get_value(0, 0) or b"")
            except GeneratorExit:
                db.cancel_safe(timeout=2)
                raise
            finally:
                self._is_decoding = False


def _plan(table: SourceTable, leaf: Leaf) -> dict[str, str]:
    """A pattern for LIKE that the log's description of the relation must match, and which of its columns to keep."""
    sent, chosen = [name for name in leaf.columns if name not in table.unsent], {c.name for c in table.table.columns}
    columns = (b"_" + _literally(name.encode()) + b"\0" + b"_" * 8 for name in sent)  # flags, name, type and modifier
    description = b"%" + _literally(len(sent).to_bytes(2)) + b"".join(columns)
    return {"description": description.hex(), "kept": "".join("1" if name in chosen else "0" for name in sent)}


def _literally(text: bytes) -> bytes:
    return re.sub(rb"[%_\\]", rb"\\\g<0>", text)


def _framed(frame: bytes, messages: Iterable[bytes | None]) -> Messages:
    """A description waits for a change that needs it, since that of an earlier transaction may be out of date."""
    descriptions = dict[bytes, bytes]()
    for message in messages:
        if not message:
            yield None
        elif message[0] == _RELATION:
            descriptions[message[1:5]] = message
        else:
            if descriptions and message[0] in b"IUD" and message[1:5] in descriptions:
                yield frame + descriptions.pop(message[1:5])
            yield frame + message
