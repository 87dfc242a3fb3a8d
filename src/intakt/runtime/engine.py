"""Runs feeds, workers and upkeep as the threads of one process."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from threading import Event, Lock, Thread

from intakt.archive.store import Store
from intakt.backoff import TICK_SECONDS, rest
from intakt.batches import backlog
from intakt.batches.closing import close_due
from intakt.db.connection import Database
from intakt.db.failures import translate_errors
from intakt.db.outages import persist
from intakt.db.statements import Connection
from intakt.errors import IntaktError, UnavailableError
from intakt.ledger import journal, pairing
from intakt.ledger.counts import Counts
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome, skipped_in_words
from intakt.runtime.feeds import message_ids
from intakt.runtime.feeds.loop import FeedLoop
from intakt.runtime.feeds.state import ConfiguredFeed
from intakt.runtime.health.metrics import Metrics
from intakt.runtime.health.monitor import Monitor
from intakt.runtime.health.server import serving
from intakt.runtime.health.status import FeedStatus, Status
from intakt.runtime.scheduler import ROUND_SECONDS, Tolerant, run_when_due
from intakt.runtime.service import Service
from intakt.runtime.workers.worker import Settings, Worker

LAST_WORDS_SECONDS = 5
Task = Callable[[], object]


class Engine:
    def __init__(
        self,
        database: Database,
        store: Store,
        configured_feeds: Sequence[ConfiguredFeed],
        services: Sequence[Service],
        worker: Settings,
        *,
        once: bool,
    ) -> None:
        self._database, self._store, self._configured_feeds, self._once = database, store, configured_feeds, once
        self._services, self._halt = services, Event()
        self._loops = [FeedLoop(database, store, configured, self._halt, once=once) for configured in configured_feeds]
        self._monitor = Monitor(self._loops, services)
        self._metrics = Metrics(configured_feeds, self._monitor)
        self._worker = replace(worker, on_outcome=self._count)
        self._written, self._counting = defaultdict[tuple[str, str], Counts](Counts), Lock()
        self._failure: BaseException | None = None
        self._attempt = Tolerant()

    def run(self, stop: Event, workers: int, host: str, port: int | None) -> Status:
        """Return how things stand at the end. The lists are empty if the database cannot say."""
        with ExitStack() as stack:
            if port is not None or not self._once:
                stack.enter_context(serving(host, port, self._monitor.latest, self._metrics.text))
            if self._once:
                with translate_errors(), self._database.connect() as db:
                    self._announce(db)
            else:
                persist(self._database, self._announce, stop)
            self._run_tasks(stop, workers)
            if self._failure:
                raise self._failure
            if self._once and workers and not stop.is_set():
                Worker(self._database, self._store, replace(self._worker, drain=True), stop).run()
            return self._wind_up()

    def _count(self, db: Connection, job: Job, outcome: Outcome) -> None:
        self._metrics.count(db, job, outcome)
        with self._counting:
            for counts in outcome.datasets.values():
                self._written[job.feed.tenant.name, job.feed.name].add(counts)

    def _with_own_skips(self, feed: FeedStatus) -> FeedStatus:
        counts = self._written[feed.tenant, feed.feed]
        words = skipped_in_words(counts.skipped, counts.skipped_values)
        notice = f"{words} in all. `intakt skips DATASET` lists each." if words else None
        return replace(feed, notice=notice, skipped=counts.skipped, skipped_values=counts.skipped_values)

    def _announce(self, db: Connection) -> None:
        """Every feed is known before any reads, so that the quickest cannot close a batch that another will fill."""
        pairing.refuse_mismatch(db)
        for configured in self._configured_feeds:
            with suppress(IntaktError):  # its loop meets the same, and reports it
                backlog.expect(db, configured.feed(db), configured.instructions(db).datasets)

    def _run_tasks(self, stop: Event, workers: int) -> None:
        """A finite task ends by itself under `--once`. A helper lasts as long as any of those."""
        finite: list[Task] = [partial(loop.run, until_written=workers > 0) for loop in self._loops]
        finite += [partial(service.run, self._halt, self._once) for service in self._services]
        helpers: list[Task] = [
            partial(persist, self._database, partial(self._monitor.watch, finished=self._halt), self._halt),
            partial(run_when_due, self._database, self._upkeep, self._halt, once=False),
            *(partial(self._work, first=number == 0) for number in range(workers)),
        ]
        threads = [self._start(task) for task in (*finite, *helpers)]
        try:
            while not (stop.is_set() or self._halt.is_set()):
                if self._once and not any(thread.is_alive() for thread in threads[: len(finite)]):
                    break
                time.sleep(TICK_SECONDS / 2)
        finally:
            self._halt.set()
            deadline = time.monotonic() + self._worker.grace + LAST_WORDS_SECONDS
            for thread in threads:
                thread.join(max(deadline - time.monotonic(), 0))

    def _start(self, task: Task) -> Thread:
        def guarded() -> None:
            try:
                task()
            except BaseException as error:  # better to end, and be started again, than to live on half dead
                self._failure = self._failure or error
                self._halt.set()

        thread = Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _work(self, *, first: bool) -> None:
        settings = self._worker if first else replace(self._worker, alerts=None)
        while not self._halt.is_set():
            try:
                Worker(self._database, self._store, settings, self._halt).run()
            except UnavailableError:  # a worker that starts in an outage gives up at once
                rest(ROUND_SECONDS, self._halt)

    def _upkeep(self, db: Connection, *, is_last: bool = False) -> None:
        self._attempt(db, partial(close_due, db))
        self._attempt(db, partial(message_ids.forget_old, db))
        if is_last or journal.is_copy_due(db):
            self._attempt(db, partial(journal.copy_to_archive, db))

    def _wind_up(self) -> Status:
        try:
            with translate_errors(), self._database.connect() as db:
                self._upkeep(db, is_last=True)
                status = self._monitor.look(db)
                return replace(status, feeds=[self._with_own_skips(feed) for feed in status.feeds])
        except UnavailableError:
            if self._once:
                raise
            return Status(feeds=[], batches=[])
