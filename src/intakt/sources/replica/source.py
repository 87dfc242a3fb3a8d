"""A whole database."""

from contextlib import closing

from intakt.errors import UsageError
from intakt.intake.replicas import INTO
from intakt.sources.base import FeedContext, Reader
from intakt.sources.replica.postgres import catalog, session, slot
from intakt.sources.replica.postgres.cursors import ORIGIN, SLOT
from intakt.sources.replica.postgres.follower import obstacles
from intakt.sources.replica.postgres.reader import LogReader
from intakt.sources.replica.postgres.slot import Slot
from intakt.sources.replica.settings import ReplicaSettings


class Replica(ReplicaSettings, frozen=True, kw_only=True):
    def connect(self, feed: FeedContext) -> Reader:
        return LogReader(self, feed)

    def check(self, feed: FeedContext) -> list[str]:
        cursors = feed.cursors([SLOT, ORIGIN, INTO])
        with session.translate_errors(), closing(session.connect(self)) as db:
            own = Slot(db, cursors.get(SLOT) or slot.new_name(feed.name))
            found = catalog.read(db, self, own.name, cursors.get(INTO, ""))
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
