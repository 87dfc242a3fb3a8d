"""What has lately come through each feed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from intakt.api.remote.host import Host
from intakt.db.statements import Statements
from intakt.sync.feeds import FeedInfo

SQL = Statements(__file__)
DELIVERIES = 24


@dataclass(frozen=True)
class Arrival:
    received_at: datetime
    size: int
    skips: int


@dataclass(frozen=True)
class Activity:
    arrivals: list[Arrival]
    """The last deliveries, oldest first."""
    waiting: timedelta | None
    """The age of the oldest job that is yet to be written."""
    lag: timedelta | None
    """From receipt to commit, for the last delivery that was written."""


def activity(host: Host, feeds: Sequence[FeedInfo]) -> dict[int, Activity]:
    """For feeds that the person has been given."""
    ids, arrivals = [each.feed for each in feeds], defaultdict(list)
    lags: dict[int, timedelta] = {}
    with host.session() as db:
        for feed, received_at, size, skips, lag in SQL.run(db, "arrivals", feeds=ids, limit=DELIVERIES):
            arrivals[feed].append(Arrival(received_at, size, skips))
            lags |= {} if lag is None else {feed: lag}
        waiting = dict(SQL.run(db, "waiting", feeds=ids).fetchall())
    return {id_: Activity(arrivals[id_], waiting.get(id_), lags.get(id_)) for id_ in ids}
