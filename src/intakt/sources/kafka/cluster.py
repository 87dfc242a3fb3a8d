"""Questions to a Kafka cluster, and what its errors mean."""

import re
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, NamedTuple

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
    Uuid,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec  # type: ignore[attr-defined]

from intakt.errors import IntaktError, UnavailableError, UsageError
from intakt.formats.segment.file import partition_name
from intakt.sources.broker import ANSWER_SECONDS, unreachable, untrusted

DEFAULT_DELETE_RETENTION = 86_400_000
_NO_TOPIC_ID = str(Uuid(0, 0))
_NO_ANSWER = re.compile("Local: (Broker transport failure|Timed out|Broker handle destroyed)")
_REFUSALS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "Allow the user to read and describe it.",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "Allow the user to read the consumer group, or name another as `group`.",
    KafkaError.INCONSISTENT_GROUP_PROTOCOL: "Give the feed a `group` of its own.",
    KafkaError.INVALID_SESSION_TIMEOUT: "Set `session_timeout_seconds` within the brokers' limits.",
    KafkaError.UNKNOWN_TOPIC_OR_PART: "Create the topic, or correct `topics`.",
}


class Partition(NamedTuple):
    topic: str
    number: int
    topic_id: str
    end: int
    """The offset before which every transaction has ended."""


class Cluster:
    def __init__(self, settings: dict[str, Any], topics: list[str]) -> None:
        self.topics, self._name = topics, f"Kafka at {settings['bootstrap.servers']}"
        self._errors: list[KafkaError] = []
        self._login = "`oauth`" if "sasl.oauthbearer.method" in settings else "`user`, `password` and `mechanism`"
        self.described: dict[str, Partition] = {}
        """All partitions as of the last question, without their ends."""
        self.leaderless: list[str] = []
        """Those that did not answer it."""
        try:
            self._admin = AdminClient({**settings, "error_cb": self._errors.append})  # type: ignore[dict-item]
        except KafkaException as failure:
            raise UsageError(f"Kafka's client refuses a setting: {_plain(failure.args[0])}. Mend it.") from None

    def partitions(self) -> dict[str, Partition]:
        return self._offsets(OffsetSpec.latest())  # type: ignore[no-untyped-call]

    def first_offsets(self) -> dict[str, int]:
        firsts = self._offsets(OffsetSpec.earliest())  # type: ignore[no-untyped-call]
        return {name: found.end for name, found in firsts.items()}

    def problems(self) -> list[str]:
        named = ", ".join(self.leaderless[:10])
        return [
            f"no broker leads {named} at present, so only the other partitions are read. Check the brokers."
        ] * bool(named)

    def delete_retentions(self) -> dict[str, int]:
        """For each compacted topic. One whose settings the user may not see counts as compacted, with the default."""
        asked = [ConfigResource("topic", topic) for topic in self.topics]
        found = {}
        for resource, future in self._admin.describe_configs(asked, request_timeout=ANSWER_SECONDS).items():
            try:
                stated = {
                    name: entry.value for name, entry in self._answer(future, f"the topic {resource.name}").items()
                }
            except UsageError:
                stated = {}
            if "compact" in (stated.get("cleanup.policy") or "compact"):
                found[resource.name] = int(stated.get("delete.retention.ms") or DEFAULT_DELETE_RETENTION)
        return found

    def check_group(self, group: str) -> None:
        """Whether the user may use the group, found without joining it.

        Asking for its offsets instead would crash librdkafka whenever the coordinator has only just been chosen.
        """
        futures = self._admin.describe_consumer_groups([group], request_timeout=ANSWER_SECONDS)
        with suppress(UnavailableError):  # a coordinator that is still loading refuses nobody
            self._answer(futures[group], f"the group {group}")

    def close(self) -> None:
        del self._admin  # it has no other way to end

    def explained(self, error: KafkaError, subject: str) -> IntaktError:
        if advice := _REFUSALS.get(error.code()):
            return UsageError(f"{self._name} refuses {subject}: {_plain(error)}. {advice}")
        return UnavailableError(
            f"{self._name} does not serve {subject} at present: {_plain(error)}. Check its brokers."
        )

    def _offsets(self, which: OffsetSpec) -> dict[str, Partition]:
        described = self._admin.describe_topics(TopicCollection(self.topics), request_timeout=ANSWER_SECONDS)
        topics = {name: self._answer(future, f"the topic {name}") for name, future in described.items()}
        ids = {name: str(topic.topic_id).replace(_NO_TOPIC_ID, "") for name, topic in topics.items()}
        parts = [
            (Partition(name, part.id, ids[name], 0), part)
            for name, topic in topics.items()
            for part in topic.partitions
        ]
        self.described = {partition_name(*found[:2]): found for found, _ in parts}
        asked = {TopicPartition(*found[:2]): which for found, part in parts if part.leader and part.leader.host}
        futures = {}
        if asked:
            futures = self._admin.list_offsets(
                asked, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=ANSWER_SECONDS
            )
        answered, failure = {}, UnavailableError(f"{self._name} has no leader for any partition. Check its brokers.")
        for part, future in futures.items():
            name = partition_name(part.topic, part.partition)
            try:
                answered[name] = self.described[name]._replace(
                    end=self._answer(future, f"the topic {part.topic}").offset
                )
            except UnavailableError as error:
                if not future.done():
                    raise
                failure = error
        if not answered:
            raise failure
        self.leaderless = sorted(self.described.keys() - answered.keys())
        return answered

    def _answer(self, future: Future[Any], subject: str) -> Any:
        """A request only times out, however it failed. The cause comes as an event, and sooner."""
        while not wait([future], 0.05).done:
            self._admin.poll(0)
            if any(
                error.code() in (KafkaError._ALL_BROKERS_DOWN, KafkaError._AUTHENTICATION) for error in self._errors
            ):
                raise self._disconnected()
        self._errors.clear()
        try:
            return future.result()
        except KafkaException as failure:
            raise self.explained(failure.args[0], subject) from None

    def _disconnected(self) -> IntaktError:
        for error in self._errors:
            # librdkafka gives this code also when the broker goes away or falls silent during the log-in.
            if error.code() == KafkaError._AUTHENTICATION and not _NO_ANSWER.search(error.str()):
                return UsageError(f"{self._name} refused the log-in: {_plain(error)}. Check {self._login}.")
            if "certificate verify failed" in error.str():
                return untrusted(self._name, "its authority or its name is not the expected one")
        return unreachable(self._name, _plain(self._errors[0]))


def _plain(error: KafkaError) -> str:
    return re.sub(r"^\w+://\S+ | \(after \d+ms in state .*", "", error.str()).rstrip(".")
