"""A whole database."""

from collections.abc import Collection, Iterator
from contextlib import closing

from intakt.errors import UsageError
from intakt.intake.replicas import INTO
from intakt.sources.base import FeedContext, Reader
from intakt.sources.comparison.datasets import Datasets
from intakt.sources.comparison.differences import Differences
from intakt.sources.replica.compare import differences_from
from intakt.sources.replica.known import ORIGIN, given_names, known_in
from intakt.sources.replica.polled import choice
from intakt.sources.replica.polled.poller import Poller
from intakt.sources.replica.postgres import catalog, session, slot
from intakt.sources.replica.postgres.cursors import SLOT
from intakt.sources.replica.postgres.follower import obstacles
from intakt.sources.replica.postgres.reader import LogReader
from intakt.sources.replica.postgres.slot import Slot
from intakt.sources.replica.settings import ReplicaSettings


class Replica(ReplicaSettings, frozen=True, kw_only=True):
    def connect(self, feed: FeedContext) -> Reader:
        if notice := choice.polling_notice(self, feed):
            return Poller(self, feed, notice)
        return LogReader(self, feed)

    def compare(self, datasets: Datasets, only: Collection[str] | None) -> Iterator[Differences]:
        return differences_from(self, datasets, only)

    def check(self, feed: FeedContext) -> list[str]:
        if notice := choice.polling_notice(self, feed):
            return [notice, *choice.remarks(self, feed)]
        cursors = feed.cursors()
        with session.translate_errors(), closing(session.connect(self)) as db:
            own = Slot(db, cursors.get(SLOT) or slot.new_name(feed.name))
            found = catalog.read(db, self, own.name, cursors.get(INTO, ""), given_names(known_in(cursors)))
            if lacks := obstacles(own, found, is_first=ORIGIN not in cursors) or list(found.obstacles.values()):
                raise UsageError(" ".join(lacks))
            session.connect(self, replication=True).close()
            return [*found.remarks, *own.remarks()]

    def retained_bytes(self, feed: FeedContext) -> int | None:
        if not (name := feed.cursors([SLOT]).get(SLOT)):
            return None
        with session.translate_errors(), closing(session.connect(self)) as db:
            return Slot(db, name).retained_bytes()

    def release(self, feed: FeedContext) -> list[str]:
        if not (name := feed.cursors([SLOT]).get(SLOT)):
            return []
        with session.translate_errors(), closing(session.connect(self)) as db:
            return Slot(db, name).remove()
