"""Keeps a long-running task going while the database or a broker is away."""

import logging
import time
from collections.abc import Callable
from threading import Event

from intakt.backoff import RECONNECTING, TICK_SECONDS, rest
from intakt.db.connection import Database
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection
from intakt.errors import UnavailableError

log = logging.getLogger("intakt.worker")


def persist(database: Database, task: Callable[[Connection], None], stop: Event) -> None:
    """Run the task until it returns or `stop` is set, on a new session after each outage."""
    failures, complaint = 0, None
    while True:
        started = time.monotonic()
        try:
            _on_a_session(database, task)
            return
        except UnavailableError as error:
            if time.monotonic() - started > RECONNECTING.longest:
                failures, complaint = 0, None
            if str(error) != complaint and not stop.is_set():
                log.warning("%s", complaint := str(error))
        failures += 1
        rest(RECONNECTING.seconds(failures), stop)
        if stop.is_set():
            return


def _on_a_session(database: Database, task: Callable[[Connection], None]) -> None:
    with translate_errors(), database.connect() as db:
        try:
            task(db)
        except Exception as error:
            # Whatever was raised, the cause is the lost session, and a new one can carry on.
            if db.closed:
                raise UnavailableError("the database session ended. Any job in hand is tried again.") from error
            raise


def listen(db: Connection) -> None:
    db.execute("listen intakt_jobs")


def notified(db: Connection) -> bool:
    """Wait one tick for word that a job is ready."""
    return bool(list(db.notifies(timeout=TICK_SECONDS, stop_after=1)))
