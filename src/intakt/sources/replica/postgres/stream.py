"""The replication protocol: a slot's messages come in, and the position that is safe goes back."""

import time
from collections.abc import Iterator
from contextlib import suppress
from struct import Struct

import psycopg
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus

from intakt.errors import UnavailableError
from intakt.sources.replica.postgres import session
from intakt.sources.replica.postgres.session import wait_for
from intakt.sources.replica.postgres.slot import Slot
from intakt.sources.replica.settings import ReplicaSettings

STATUS_SECONDS, CLOSING_SECONDS = 0.25, 2
FEW_BYTES, GATHER_SECONDS = 4096, 0.001
_STATUS = Struct(">cQQQq?")
EPOCH = 946_684_800  # PostgreSQL counts from the year 2000


class Stream:
    def __init__(self, source: ReplicaSettings, slot: Slot, start: int, confirmed: int) -> None:
        """It brings the transactions that commit from `start` on."""
        slot.await_release()
        self._db, self.confirmed = session.connect(source, replication=True, reads_log=True), confirmed
        self._told = time.monotonic()
        options = f"proto_version '1', publication_names '{','.join(slot.publications.values())}'"
        command = f"START_REPLICATION SLOT {slot.name} LOGICAL {session.lsn_text(start)} ({options})"
        if (result := self._db.pgconn.exec_(command.encode())).status != ExecStatus.COPY_BOTH:
            self._db.close()
            raise error_from_result(result)

    def messages(self, seconds: float) -> Iterator[bytes]:
        """Those that come within this time. The server is asked where it stands, and answers with a keepalive."""
        connection, deadline = self._db.pgconn, time.monotonic() + seconds
        self.tell(asks=True)
        while True:
            (size, message), taken = connection.get_copy_data(1), 0
            while size > 0:
                yield bytes(message)
                taken += size
                size, message = connection.get_copy_data(1)
            if size < 0:
                session.last_result(self._db)
                raise UnavailableError("its source has ended the stream of changes. Check that it is up.")
            if (left := deadline - time.monotonic()) <= 0:
                return
            if time.monotonic() - self._told > STATUS_SECONDS:
                self.tell()
            if taken < FEW_BYTES:  # waking for each message would cost both sides more than the message does
                time.sleep(GATHER_SECONDS)
            wait_for(self._db, min(left, STATUS_SECONDS))

    def hurry(self) -> None:
        """It never rests."""

    def tell(self, *, asks: bool = False) -> None:
        """The server drops a reader that it does not hear from, and may forget its log up to what is confirmed."""
        now, connection = int((time.time() - EPOCH) * 1e6), self._db.pgconn
        connection.put_copy_data(_STATUS.pack(b"r", self.confirmed, self.confirmed, self.confirmed, now, asks))
        connection.flush()
        self._told = time.monotonic()

    def close(self) -> None:
        """Wait a moment for the server to end its side, by which time it has taken the last position."""
        with suppress(psycopg.Error):
            connection, deadline = self._db.pgconn, time.monotonic() + CLOSING_SECONDS
            self.tell()
            connection.put_copy_end()
            connection.flush()
            while (size := connection.get_copy_data(1)[0]) >= 0 and time.monotonic() < deadline:
                if not size:
                    wait_for(self._db, STATUS_SECONDS)
        self._db.close()
