"""What syncs need done beside requests: checking large uploads, and deleting what has been left over."""

import time
from contextlib import suppress
from datetime import timedelta
from functools import partial
from threading import Lock, Thread

from intakt.db.statements import Connection
from intakt.errors import IntaktError
from intakt.runtime.scheduler import Tolerant
from intakt.sync import credentials, staging
from intakt.sync.context import SyncContext

TIDY_SECONDS = 600
STAND_IN_AFTER = timedelta(seconds=5)


class Upkeep:
    def __init__(self, syncs: SyncContext) -> None:
        self._store, self._syncs = syncs.store, syncs
        self._tidy_at, self._busy, self._attempt = 0.0, Lock(), Tolerant()

    @property
    def is_untidy(self) -> bool:
        return time.monotonic() >= self._tidy_at

    def round(self, db: Connection, waited: timedelta = timedelta()) -> None:
        for id_ in staging.waiting(db, waited):
            self._attempt(db, partial(staging.check, self._syncs, db, id_))
        if self.is_untidy:
            self._tidy_at = time.monotonic() + TIDY_SECONDS
            self._attempt(db, partial(staging.sweep, db, self._store))
            self._attempt(db, partial(credentials.delete_discarded, db))

    def stand_in(self) -> None:
        """For a server: on one thread in the background, do what no `intakt run` has done."""

        def work() -> None:
            try:
                with suppress(IntaktError), self._syncs.session() as db:  # the client's next offer comes here again
                    self.round(db, STAND_IN_AFTER)
            finally:
                self._busy.release()

        if self._busy.acquire(blocking=False):
            Thread(target=work, daemon=True).start()
