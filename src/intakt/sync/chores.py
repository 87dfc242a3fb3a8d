"""What syncs need done beside requests: checking large uploads, sweeping, and pulling."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from threading import Event, Lock, Thread

from intakt.db.connection import Database
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection
from intakt.errors import IntaktError
from intakt.outages import log, persist, rest
from intakt.sync import credentials, staging
from intakt.sync.context import SyncContext

LOOK_SECONDS, TIDY_SECONDS = 1, 600
STAND_IN_AFTER = timedelta(seconds=5)
_complaints: dict[str, float] = {}


class Upkeep:
    def __init__(self, desk: SyncContext) -> None:
        self._store, self._desk = desk.store, desk
        self._tidy_at, self._busy = 0.0, Lock()

    @property
    def is_untidy(self) -> bool:
        return time.monotonic() >= self._tidy_at

    def round(self, db: Connection, waited: timedelta = timedelta()) -> None:
        for id_ in staging.waiting(db, waited):
            _attempt(db, partial(staging.check, db, self._store, id_))
        if self.is_untidy:
            self._tidy_at = time.monotonic() + TIDY_SECONDS
            _attempt(db, partial(staging.sweep, db, self._store))
            _attempt(db, partial(credentials.delete_discarded, db))

    def stand_in(self) -> None:
        """For a server: on one thread in the background, do what no `intakt run` has done."""

        def work() -> None:
            try:
                with suppress(IntaktError), self._desk.session() as db:  # the client's next offer comes here again
                    self.round(db, STAND_IN_AFTER)
            finally:
                self._busy.release()

        if self._busy.acquire(blocking=False):
            Thread(target=work, daemon=True).start()


def repeat(database: Database, chore: Callable[[Connection], None], halt: Event, *, once: bool) -> None:
    def rounds(db: Connection) -> None:
        while not halt.is_set():
            _attempt(db, partial(chore, db))
            if once:
                return
            rest(LOOK_SECONDS, halt)

    if once:
        with translate_errors(), database.connect() as db:
            rounds(db)
    else:
        persist(database, rounds, halt)


def _attempt(db: Connection, chore: Callable[[], None]) -> None:
    """One tenant's trouble, or the archive's, must not stop the other chores."""
    try:
        with translate_errors():
            chore()
    except IntaktError as error:
        if db.closed:
            raise
        if time.monotonic() >= _complaints.get(str(error), 0):
            _complaints[str(error)] = time.monotonic() + TIDY_SECONDS
            log.warning("%s", error)
