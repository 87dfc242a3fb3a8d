"""Sessions that a server's requests share."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg_pool import ConnectionPool, PoolTimeout

from intakt.db.failures import left_if_read_only, translate_errors
from intakt.db.statements import Connection
from intakt.errors import IntaktError, UnavailableError

LONGEST_WAIT_SECONDS = 60


class Pool:
    def __init__(self, connect: Callable[[], Connection], size: int) -> None:
        self._refusal: tuple[float, IntaktError] | None = None
        pool = self

        class Connector(Connection):
            @classmethod
            def connect(cls, *_: Any, **__: Any) -> Any:
                try:
                    with translate_errors():
                        return connect()
                except IntaktError as error:
                    pool._refusal = time.monotonic(), error
                    raise

        self._pool: ConnectionPool[Connection] = ConnectionPool(
            connection_class=Connector, min_size=0, max_size=size, check=self._check, reconnect_timeout=0, open=True
        )

    @contextmanager
    def session(self) -> Iterator[Connection]:
        """Later requests use it again, so hold it within one function, and leave no setting or lock on it."""
        with translate_errors():
            db = self._take()
            try:
                with left_if_read_only(db):
                    yield db
            finally:
                self._pool.putconn(db)

    def close(self) -> None:
        self._pool.close()

    def _take(self) -> Connection:
        """The pool would wait out an outage, but a caller should hear of it at once."""
        asked_at = time.monotonic()
        while time.monotonic() < asked_at + LONGEST_WAIT_SECONDS:
            try:
                return self._pool.getconn(timeout=0.25)
            except PoolTimeout:
                if self._refusal and self._refusal[0] >= asked_at:
                    raise self._refusal[1] from None
        raise UnavailableError("no database session came free in time. Try again.")

    def _check(self, db: Connection) -> None:
        try:
            self._pool.check_connection(db)
        except psycopg.Error:
            self._pool.check()  # the others have most likely ended too
            raise
