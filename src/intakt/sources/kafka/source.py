"""Topics of a Kafka cluster."""

from contextlib import closing
from typing import TYPE_CHECKING

from intakt.errors import UnavailableError, missing_extra
from intakt.sources.base import FeedContext, Reader
from intakt.sources.kafka.compaction import CompactionWatch
from intakt.sources.kafka.offsets import Offset, starting_moves
from intakt.sources.kafka.settings import KafkaSettings

if TYPE_CHECKING:
    from intakt.sources.kafka.cluster import Cluster
    from intakt.sources.kafka.registry import Registry


class Kafka(KafkaSettings, frozen=True, kw_only=True):
    @property
    def has_registry(self) -> bool:
        return self.schema_registry is not None

    def options(self) -> dict[str, str]:
        return {"message_framing": "confluent"} if self.schema_registry else {}

    def connect(self, feed: FeedContext) -> Reader:
        cluster = self._cluster()
        from intakt.sources.kafka.reader import KafkaReader

        try:
            partitions, moves = starting_moves(cluster, feed, self.start, self.accept_loss)
            watch = CompactionWatch(cluster.delete_retentions() if feed.mode == "upsert" else {}, self.accept_loss)
            settings = self.for_consumer(self._group(feed))
            return KafkaReader(cluster, settings, feed, partitions, moves, watch, self._registry())
        except BaseException:
            cluster.close()
            raise

    def check(self, feed: FeedContext) -> list[str]:
        with closing(self._cluster()) as cluster:
            partitions, moves = starting_moves(cluster, feed, self.start, self.accept_loss)
            cluster.check_group(self._group(feed))
            leaderless = cluster.problems()
        if registry := self._registry():
            with closing(registry):
                registry.check()
        if leaderless:
            raise UnavailableError(" ".join(leaderless))
        cursors = feed.cursors() | {name: move.after for name, move in moves.items() if move.after}
        waiting = sum(max(0, found.end - Offset.of(cursors[name]).next) for name, found in partitions.items())
        return [f"partitions: {len(partitions):,}, messages waiting: {waiting:,}", *self.remarks()]

    def _cluster(self) -> "Cluster":
        try:
            from intakt.sources.kafka.cluster import Cluster
        except ModuleNotFoundError:
            raise missing_extra("Kafka", "kafka") from None
        return Cluster(self.for_client(), sorted(set(self.topics)))

    def _group(self, feed: FeedContext) -> str:
        return self.group or f"intakt.{feed.tenant}.{feed.name}"

    def _registry(self) -> "Registry | None":
        if not self.schema_registry:
            return None
        from intakt.sources.kafka.registry import Registry

        return Registry(self.schema_registry)
