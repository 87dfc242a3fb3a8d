"""Takes queued jobs and runs them, one at a time.

The caller's thread runs the jobs. A second, with a session of its own, renews the lease, frees other workers' lapsed
jobs and listens for new ones. It never waits for a dataset's lock, so it can free a lock that every job waits for.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from threading import Event, Thread

from intakt.archive.store import Store
from intakt.backoff import TICK_SECONDS, rest
from intakt.db.connection import Database
from intakt.db.failures import translate_errors
from intakt.db.outages import listen, log, notified, persist
from intakt.db.statements import Connection
from intakt.errors import IntaktError, LeaseLostError, UnavailableError
from intakt.ledger import journal, pairing
from intakt.queue import jobs
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome
from intakt.queue.retries import Retries
from intakt.runtime.runner import run_job
from intakt.runtime.workers import next_job
from intakt.runtime.workers.alerts import Alerts
from intakt.runtime.workers.pubsub import Subscription
from intakt.transform.steps.overdue import queue_overdue

RENEWALS_A_LEASE = 4
WATCH_SECONDS = 1
SKIP_COUNTS = ("skipped", "skipped_values")


@dataclass(frozen=True, kw_only=True)
class Settings:
    drain: bool
    lease: float
    grace: float
    poll: float
    retries: Retries
    alerts: Alerts | None
    pubsub_project: str | None
    on_outcome: Callable[[Connection, Job, Outcome], None] = lambda *_: None


class Worker:
    def __init__(self, database: Database, store: Store, settings: Settings, stop: Event) -> None:
        self._database, self._store, self._settings, self._stop = database, store, settings, stop
        self._lease = timedelta(seconds=settings.lease)
        self._bell, self._idle, self._finished = Event(), Event(), Event()
        self._job: Job | None = None
        self._release_at: float | None = None
        self._copy_again_at = 0.0
        self._failure: Exception | None = None
        self._stopped_by: list[int] = []

    def run(self) -> list[int]:
        """Work until told to stop or, when draining, until nothing can move. Return the jobs that then stop feeds."""
        settings = self._settings
        with translate_errors(), self._database.connect() as db:  # a wrong address is no outage
            (pairing.require if settings.drain else pairing.refuse_mismatch)(db)
        with ExitStack() as stack:
            if settings.pubsub_project:
                stack.enter_context(Subscription(settings.pubsub_project, self._bell, self._idle))
            stack.callback(self._beside(self._watch).join)
            if alerts := settings.alerts:
                stack.callback(self._beside(lambda db: alerts.watch(db, self._finished)).join)
            stack.callback(self._finished.set)
            log.info("worker %s is ready", jobs.this_process())
            persist(self._database, self._work, self._stop)
        if self._failure:
            raise self._failure
        return self._stopped_by

    def _beside(self, task: Callable[[Connection], None]) -> Thread:
        def guarded() -> None:
            try:
                persist(self._database, task, self._finished)
            except Exception as error:  # a worker must not go on without its leases or its alerts
                self._failure = error
                self._stop.set()

        thread = Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _work(self, db: Connection) -> None:
        settings = self._settings
        queue_overdue(db)
        while not self._stop.is_set():
            self._bell.clear()
            if job := next_job.claim_next(db, self._lease):
                self._run(db, job)
                self._copy_journal(db)
                continue
            due = next_job.seconds_until_due(db)
            if due is None and settings.drain:
                self._failure = self._failure or self._try_copy(db)
                self._stopped_by = next_job.stopped_by(db)
                return
            self._copy_journal(db)
            # No word comes when another worker finishes, and a draining one waits for just that.
            longest = min(settings.poll, 2 * TICK_SECONDS) if settings.drain else settings.poll
            self._idle.set()
            rest(longest if due is None else min(max(due, TICK_SECONDS / 2), longest), self._stop, self._bell)
            self._idle.clear()
        if error := self._try_copy(db):
            log.warning("%s", error)

    def _run(self, db: Connection, job: Job) -> None:
        self._job = job
        where = f"job {job.id} of {job.feed.tenant.name}/{job.feed.name}"
        facts = {"tenant": job.feed.tenant.name, "feed": job.feed.name, "job": job.id}
        try:
            # An error may quote a tenant's values, which a log would keep past their erasure.
            outcome = run_job(db, self._store, job, self._check_grace, retries=self._settings.retries)
            more = f"; see `intakt jobs explain {job.id}`" if outcome.error else ""
            ending = f"write {outcome.write}" if outcome.write else outcome.status
            more += f"; {outcome.skipped}" if outcome.skipped else ""
            counts = {name: sum(getattr(each, name) for each in outcome.datasets.values()) for name in SKIP_COUNTS}
            log.info("%s: %s%s", where, ending, more, extra={"facts": facts | {"write": outcome.write, **counts}})
            self._settings.on_outcome(db, job, outcome)
        except LeaseLostError:
            if self._is_past_grace:
                jobs.release(db, job)
            log.warning("%s: no longer this worker's, so nothing was written", where, extra={"facts": facts})
        finally:
            self._job = None

    def _check_grace(self, *_: object) -> None:
        if self._is_past_grace:
            raise LeaseLostError

    @property
    def _is_past_grace(self) -> bool:
        return self._release_at is not None and time.monotonic() >= self._release_at

    def _copy_journal(self, db: Connection) -> None:
        """An archive that is away must not cost a time-out after every job."""
        if time.monotonic() >= self._copy_again_at and journal.is_copy_due(db) and (error := self._try_copy(db)):
            log.warning("%s", error)
            self._copy_again_at = time.monotonic() + self._settings.poll

    def _try_copy(self, db: Connection) -> IntaktError | None:
        try:
            with translate_errors():
                journal.copy_to_archive(db)
        except IntaktError as error:
            if db.closed:
                raise
            return UnavailableError(f"the journal is not yet copied to the archive: {error}")
        return None

    def _watch(self, db: Connection) -> None:
        settings, next_round = self._settings, 0.0
        # Its transactions are short, so one that stays open belongs to a paused process and holds up the others.
        db.execute("select set_config('idle_in_transaction_session_timeout', %s, false)", [f"{settings.lease:.3f}s"])
        if not settings.pubsub_project:
            listen(db)
        self._bell.set()  # for any word that came while nobody listened
        while not self._finished.is_set():
            if notified(db):
                self._bell.set()
            if self._stop.is_set() and self._release_at is None:
                self._release_at = time.monotonic() + settings.grace
            if (job := self._job) and self._is_past_grace:
                jobs.release(db, job)
            if time.monotonic() >= next_round:
                next_round = time.monotonic() + min(settings.lease / RENEWALS_A_LEASE, WATCH_SECONDS)
                if job:
                    jobs.renew(db, job, self._lease)
                jobs.recover(db, settings.retries)
