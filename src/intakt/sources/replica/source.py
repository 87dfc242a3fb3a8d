"""A whole database."""

from collections.abc import Collection, Iterator
from contextlib import closing

from intakt.sources.base import FeedContext, Reader
from intakt.sources.comparison.datasets import Datasets
from intakt.sources.comparison.differences import Differences
from intakt.sources.replica import choice
from intakt.sources.replica.compare import differences_from
from intakt.sources.replica.polled import poller
from intakt.sources.replica.polled.poller import Poller
from intakt.sources.replica.postgres import session
from intakt.sources.replica.postgres.cursors import SLOT
from intakt.sources.replica.postgres.reader import LogReader
from intakt.sources.replica.postgres.slot import Slot
from intakt.sources.replica.settings import ReplicaSettings


class Replica(ReplicaSettings, frozen=True, kw_only=True):
    def connect(self, feed: FeedContext) -> Reader:
        with choice.inspecting(self, feed) as inspection:
            notice = choice.polling_notice(self, inspection)
        return Poller(self, feed, notice) if notice else LogReader(self, feed)

    def compare(self, datasets: Datasets, only: Collection[str] | None) -> Iterator[Differences]:
        return differences_from(self, datasets, only)

    def check(self, feed: FeedContext) -> list[str]:
        with choice.inspecting(self, feed) as inspection:
            notice = choice.polling_notice(self, inspection)
            if inspection and not notice:
                return inspection.check()
        return [*filter(None, [notice]), *poller.remarks(self, feed)]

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
