"""Serves `/healthz` and `/metrics` beside a worker that runs by itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import Event, Thread

from intakt.db.connection import Database
from intakt.db.outages import persist
from intakt.runtime.health.metrics import Metrics
from intakt.runtime.health.monitor import Monitor
from intakt.runtime.health.queue_gauges import QueueGauges
from intakt.runtime.health.server import serving


@contextmanager
def served_metrics(database: Database, host: str, port: int) -> Iterator[Metrics]:
    monitor, finished = Monitor([], [QueueGauges()]), Event()
    metrics = Metrics([], monitor)
    with serving(host, port, monitor.latest, metrics.text):
        Thread(
            target=persist, args=(database, partial(monitor.watch, finished=finished), finished), daemon=True
        ).start()
        try:
            yield metrics
        finally:
            finished.set()
