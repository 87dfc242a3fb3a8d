"""A replica's feed: its tables, and how far they lie behind its source."""

from dataclasses import dataclass

from intakt.access.caller import Person
from intakt.api.remote.datasets import DatasetInfo, datasets
from intakt.api.remote.host import Host
from intakt.intake import cursors, feeds
from intakt.intake.replicas import INTO
from intakt.sync import health
from intakt.sync.feeds import FeedInfo


@dataclass(frozen=True)
class ReplicaInfo:
    schema: str
    tables: list[DatasetInfo]
    """Empty for a person who may not read records."""
    lag: float | None
    """In seconds, while a process reads its source."""
    retained_bytes: int | None
    doing: str | None
    """Long work that it is busy with, such as a copy."""


def replica(host: Host, person: Person, feed: FeedInfo) -> ReplicaInfo | None:
    """For a feed that the person has been given. None if it is no replica."""
    with host.session() as db:
        if not (schema := cursors.read(db, feeds.feed_by_id(db, feed.feed), [INTO]).get(INTO)):
            return None
        names, source = feeds.datasets_of(db, feed.feed), health.of_feeds(db, [feed.feed])[feed.feed].source
    visible = datasets(host, person, feed.tenant) if person.may("records.read", feed.tenant) else []
    lag = source.lag if source else None
    return ReplicaInfo(
        schema=schema,
        tables=[each for each in visible if each.dataset in names],
        lag=lag,
        retained_bytes=source.report.retained_bytes if source and source.runs else None,
        doing=source.report.cause if source and source.runs and source.report.state == "busy" else None,
    )
