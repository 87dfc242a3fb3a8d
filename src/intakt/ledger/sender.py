"""Sends rows with COPY on a second thread, so that the server takes in one batch while the next is prepared."""

import selectors
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import polars as pl
from psycopg import sql

from intakt.background import Background
from intakt.db.statements import Connection, names
from intakt.ledger.encode import copy_text

PIECE_BYTES = 1 << 17
SOCKET_BYTES = 1 << 22


class Sender(Background):
    """Call `wait` before using the connection for anything else."""

    def __init__(self, db: Connection) -> None:
        super().__init__()
        self._db = db

    def send(self, table: sql.Identifier, rows: pl.DataFrame) -> None:
        if rows.height:
            self.start(self.copier(table, rows))

    def copier(self, table: sql.Identifier, rows: pl.DataFrame) -> Callable[[], None]:
        """Encode the rows now, and give the task that sends them."""
        statement = sql.SQL("copy {} ({}) from stdin").format(table, names(rows.columns))
        return partial(self._copy, statement, copy_text(rows))

    def _copy(self, statement: sql.Composed, texts: list[bytes]) -> None:
        if sum(map(len, texts)) > PIECE_BYTES and self._db.info.host.startswith("/"):
            self._widen_socket()
        with self._db.cursor().copy(statement) as copy:
            for text in texts:
                for start in range(0, len(text), PIECE_BYTES):
                    self._flush()
                    copy.write(memoryview(text)[start : start + PIECE_BYTES])

    def _widen_socket(self) -> None:
        """A Unix socket's buffer does not grow as TCP's does, and the server runs dry while we await a core."""
        with suppress(OSError), socket.socket(fileno=socket.dup(self._db.fileno())) as copy:
            copy.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BYTES)

    def _flush(self) -> None:
        """libpq would take a whole batch, and move all the rest of it up each time that the server took a little."""
        while self._db.pgconn.flush():
            with selectors.DefaultSelector() as ready:
                ready.register(self._db, selectors.EVENT_READ | selectors.EVENT_WRITE)
                ready.select()
