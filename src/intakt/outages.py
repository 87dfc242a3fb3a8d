"""Keeps a long-running task going while the database or a broker is away."""

import logging
import time
from collections.abc import Callable
from threading import Event

from intakt.db.connection import Database
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection
from intakt.errors import UnavailableError

log = logging.getLogger("intakt.worker")

TICK_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 5


def persist(database: Database, task: Callable[[Connection], None], stop: Event) -> None:
    """Run the task until it returns or `stop` is set, on a new session after each outage."""
    pause, complaint = TICK_SECONDS, None
    while True:
        started = time.monotonic()
        try:
            _on_a_session(database, task)
            return
        except UnavailableError as error:
            if time.monotonic() - started > LONGEST_PAUSE_SECONDS:
                pause, complaint = TICK_SECONDS, None
            if str(error) != complaint and not stop.is_set():
                log.warning("%s", complaint := str(error))
        rest(pause, stop)
        if stop.is_set():
            return
        pause = min(pause * 1.5, LONGEST_PAUSE_SECONDS)


def _on_a_session(database: Database, task: Callable[[Connection], None]) -> None:
    with translate_errors(), database.connect() as db:
        try:
            task(db)
        except Exception as error:
            # Whatever was raised, the cause is the lost session, and a new one can carry on.
            if db.closed:
                raise UnavailableError("the database session ended. Any job in hand is tried again.") from error
            raise


def rest(seconds: float, stop: Event, bell: Event | None = None) -> None:
    """Wait, but not past either event. `stop` is only polled, so a signal handler finds it unlocked."""
    deadline, bell = time.monotonic() + seconds, bell or Event()
    while not stop.is_set() and (left := deadline - time.monotonic()) > 0 and not bell.wait(min(left, TICK_SECONDS)):
        pass


def listen(db: Connection) -> None:
    db.execute("listen intakt_jobs")


def notified(db: Connection) -> bool:
    """Wait one tick for word that a job is ready."""
    return bool(list(db.notifies(timeout=TICK_SECONDS, stop_after=1)))
