"""The one loop for work that falls due by the clock: pipelines' schedules, vendors' pulls, batches and upkeep.

Each kind keeps its due times in the database and takes its turn there, so any number of processes may run this.
"""

import time
from collections.abc import Callable
from threading import Event

from intakt.backoff import TICK_SECONDS, rest
from intakt.db.connection import Database
from intakt.db.failures import translate_errors
from intakt.db.outages import log, persist
from intakt.db.statements import Connection
from intakt.errors import IntaktError
from intakt.runtime.feeds.state import describe_error

ROUND_SECONDS = 1
REPEAT_WARNING_SECONDS = 600
Tick = Callable[[Connection], bool | None]
"""Does or starts what is due. It returns True while something that it started is still under way."""


def run_when_due(database: Database, tick: Tick, halt: Event, *, once: bool) -> None:
    """Until `halt` is set or, with `once`, until nothing is under way. Only then is an outage an error."""

    def rounds(db: Connection) -> None:
        while not halt.is_set():
            if not tick(db) and once:
                return
            rest(TICK_SECONDS if once else ROUND_SECONDS, halt)

    if once:
        with translate_errors(), database.connect() as db:
            rounds(db)
    else:
        persist(database, rounds, halt)


class Tolerant:
    """Runs chores whose failure, such as the archive's or one tenant's, must stop no other. It warns of each."""

    def __init__(self) -> None:
        self._warned_at: dict[str, float] = {}

    def __call__(self, db: Connection, chore: Callable[[], object]) -> None:
        try:
            with translate_errors():
                chore()
        except IntaktError as error:
            if db.closed:
                raise
            now, text = time.monotonic(), describe_error(error)
            self._warned_at = {old: at for old, at in self._warned_at.items() if now - at < REPEAT_WARNING_SECONDS}
            if text not in self._warned_at:
                self._warned_at[text] = now
                log.warning("%s", text)
