"""The figures for Prometheus. Counters are of this process's work; gauges are as the monitor last found them."""

from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from intakt.db.statements import Connection, Statements
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome
from intakt.runtime.feeds.state import ConfiguredFeed
from intakt.runtime.health.monitor import Monitor
from intakt.runtime.health.status import Status

SQL = Statements(__file__)
FEED, DATASET = ("tenant", "feed"), ("tenant", "dataset")
UNMAPPED = ("unknown_field", "ambiguous_field")
LAG_BOUNDS = (0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 300, 3600)


class Metrics(Collector):
    def __init__(self, configured_feeds: Sequence[ConfiguredFeed], monitor: Monitor) -> None:
        self._monitor, self._registry = monitor, CollectorRegistry()
        self._records = self._counter("records_in", "Rows and messages read")
        self._skips = self._counter("skips", "Rows and values skipped", "scope", "reason")
        self._unmapped = self._counter("unmapped_fields", "Values of fields that have no column")
        self._lag = Histogram(
            "intakt_commit_lag_seconds",
            "From a delivery's receipt until its records are readable",
            FEED,
            buckets=LAG_BOUNDS,
            registry=self._registry,
        )
        for configured in configured_feeds:
            for metric in (self._records, self._unmapped, self._lag):
                metric.labels(configured.tenant, configured.name)
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def count(self, db: Connection, job: Job, outcome: Outcome) -> None:
        if job.kind != "parse" or outcome.error:
            return
        feed = job.feed.tenant.name, job.feed.name
        self._lag.labels(*feed).observe(SQL.value(db, "lag", job=job.id) or 0)
        for skip in outcome.skips:
            if skip.scope != "superseded":
                self._skips.labels(*feed, skip.scope, skip.reason).inc(skip.count)
            if skip.reason in UNMAPPED:
                self._unmapped.labels(*feed).inc(skip.count)
        self._records.labels(*feed).inc(outcome.rows)

    def collect(self) -> Iterator[Metric]:
        status = self._monitor.latest()
        is_healthy = isinstance(status, Status) and status.healthy
        yield GaugeMetricFamily("intakt_healthy", "1 when /healthz is good", is_healthy)
        feeds, batches = (status.feeds, status.batches) if isinstance(status, Status) else ([], [])
        for name, text, part in (
            ("feed_healthy", "1 when the feed is healthy", "healthy"),
            ("source_lag", "Messages or files that wait at the source", "backlog"),
            ("replica_lag_seconds", "How far a replica's tables lie behind its source", "lag_seconds"),
            ("source_retained_bytes", "The log that a replica's source keeps for it", "retained_bytes"),
            ("waiting_jobs", "Jobs that are not yet written", "waiting_jobs"),
        ):
            family = GaugeMetricFamily(f"intakt_{name}", text, labels=FEED)
            for feed in feeds:
                if (value := getattr(feed, part)) is not None:
                    family.add_metric([feed.tenant, feed.feed], value)
            yield family
        last = GaugeMetricFamily("intakt_last_delivery_timestamp_seconds", "When it last delivered", labels=FEED)
        for feed in feeds:
            if feed.last_delivery_at:
                last.add_metric([feed.tenant, feed.feed], feed.last_delivery_at.timestamp())
        yield last
        closed = CounterMetricFamily("intakt_batches_closed", "Batches closed, by any process", labels=DATASET)
        age = GaugeMetricFamily("intakt_oldest_open_batch_seconds", "0 when no batch is open", labels=DATASET)
        for each in batches:
            closed.add_metric([each.tenant, each.dataset], each.closed)
            age.add_metric([each.tenant, each.dataset], each.oldest_open_seconds or 0)
        yield from (closed, age)
        yield from self._of_services()

    def _of_services(self) -> Iterator[Metric]:
        families: dict[str, GaugeMetricFamily] = {}
        for name, meaning, labels, value in self._monitor.gauges:
            family = families.setdefault(name, GaugeMetricFamily(f"intakt_{name}", meaning))
            family.add_sample(family.name, dict(labels), value)
        yield from families.values()

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"intakt_{name}", text, (*FEED, *labels), registry=self._registry)
