"""Publishes how the feeds fare, and keeps the latest status at hand, so that a probe never waits for the database."""

import time
from collections.abc import Sequence
from threading import Event
from uuid import uuid4

from intakt.backoff import rest
from intakt.db.statements import Connection
from intakt.queue import jobs
from intakt.runtime.feeds.loop import FeedLoop
from intakt.runtime.health import status
from intakt.runtime.health.status import Status
from intakt.runtime.service import Gauge, Service

ROUND_SECONDS = 0.5
STALE_SECONDS = 10


class Monitor:
    def __init__(self, loops: Sequence[FeedLoop], services: Sequence[Service]) -> None:
        self._services = services
        self.gauges: list[Gauge] = []
        self._loops, self._process = loops, f"{jobs.this_process()} ({uuid4().hex[:6]})"
        self._latest: tuple[Status, float] | None = None

    def latest(self) -> Status | str:
        latest = self._latest
        return latest[0] if latest and time.monotonic() - latest[1] < STALE_SECONDS else "the database does not answer"

    def watch(self, db: Connection, finished: Event) -> None:
        try:
            while not finished.is_set():
                self._latest = self.look(db), time.monotonic()
                self.gauges = [gauge for service in self._services for gauge in service.gauges(db)]
                rest(ROUND_SECONDS, finished)
        finally:
            self._latest, self.gauges = None, []

    def look(self, db: Connection) -> Status:
        configured_feeds, reports = (
            [loop.configured for loop in self._loops],
            [loop.state.report() for loop in self._loops],
        )
        with db.transaction():
            db.execute("set local synchronous_commit = off")
            for configured, report in zip(configured_feeds, reports, strict=True):
                status.publish(db, self._process, configured, report)
        return status.status(db, configured_feeds, self._services, reports)
