"""Topics of a Kafka cluster."""

import re
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta

from intakt.errors import missing_extra
from intakt.sources.base import FeedContext, Reader
from intakt.sources.broker import Broker
from intakt.sources.kafka.offsets import Offset, starting_moves

if TYPE_CHECKING:
    from intakt.sources.kafka.cluster import Cluster


class Kafka(Broker, frozen=True, kw_only=True):
    shared = True

    servers: tuple[str, ...]
    topics: tuple[str, ...]
    group: Annotated[str, Meta(min_length=1)] | None = None
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    start: Literal["earliest", "latest"] = "earliest"
    session_timeout_seconds: Annotated[float, Meta(ge=1, le=1800)] = 15
    accept_loss: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.user and not self.password:
            raise ValueError("`user` needs `password`")
        if not self.servers or any(not server or "/" in server or "@" in server for server in self.servers):
            raise ValueError("`servers` lists brokers as HOST:PORT; `user` and `tls` are settings beside it")
        if not self.topics or not all(re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic) for topic in self.topics):
            raise ValueError("`topics` lists topics by their whole names, as in [orders, refunds]")

    def connect(self, feed: FeedContext) -> Reader:
        cluster = self._cluster()
        from intakt.sources.kafka.reader import KafkaReader

        try:
            partitions, moves = starting_moves(cluster, feed, self.start, self.accept_loss)
            return KafkaReader(cluster, self._consumer_settings(feed), feed, partitions, moves)
        except BaseException:
            cluster.close()
            raise

    def check(self, feed: FeedContext) -> list[str]:
        with closing(self._cluster()) as cluster:
            partitions, moves = starting_moves(cluster, feed, self.start, self.accept_loss)
            cluster.check_group(self._group(feed), partitions)
        cursors = feed.cursors() | {name: move.after for name, move in moves.items() if move.after}
        waiting = sum(max(0, found.end - Offset.of(cursors[name]).next) for name, found in partitions.items())
        return [f"partitions: {len(partitions):,}, messages waiting: {waiting:,}", *self.remarks()]

    def _cluster(self) -> "Cluster":
        try:
            from intakt.sources.kafka.cluster import Cluster
        except ModuleNotFoundError:
            raise missing_extra("Kafka", "kafka") from None
        return Cluster(self._client_settings(), sorted(set(self.topics)))

    def _group(self, feed: FeedContext) -> str:
        return self.group or f"intakt.{feed.tenant}.{feed.name}"

    def _client_settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {
            "bootstrap.servers": ",".join(self.servers),
            "client.id": "intakt",
            "security.protocol": ("sasl_" if self.user else "") + ("ssl" if self.tls else "plaintext"),
            "allow.auto.create.topics": False,
            "enable.metrics.push": False,
            "log_level": 0,  # librdkafka would write to standard error; what matters also comes as an error
        }
        if self.password:
            settings["sasl.mechanism"] = self.mechanism
            settings["sasl.username"], settings["sasl.password"] = self.user, self.password.reveal()
        if tls := self.tls:
            tls.context()  # names a file that cannot be used more plainly than librdkafka does
            given = {
                "ssl.ca.location": tls.ca_file,
                "ssl.certificate.location": tls.cert_file,
                "ssl.key.location": tls.key_file or tls.cert_file,
                "ssl.key.password": tls.key_password and tls.key_password.reveal(),
            }
            settings |= {name: str(value) for name, value in given.items() if value}
        return settings

    def _consumer_settings(self, feed: FeedContext) -> dict[str, Any]:
        session = round(self.session_timeout_seconds * 1000)
        return self._client_settings() | {
            "group.id": self._group(feed),
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "enable.partition.eof": True,  # tells how far a gap at the end of a partition reaches
            "check.crcs": True,
            "session.timeout.ms": session,
            "heartbeat.interval.ms": session // 5,
            "max.poll.interval.ms": max(session, 60_000),  # a process that cannot commit gives up its partitions
            "topic.metadata.refresh.interval.ms": session,  # finds partitions that are added
            "queued.max.messages.kbytes": 16_384,
            "fetch.queue.backoff.ms": 20,
            "fetch.wait.max.ms": 100,
        }
