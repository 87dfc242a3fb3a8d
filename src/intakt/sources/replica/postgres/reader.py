"""The follower as the engine's reader: what happens between its parcels."""

import time
from collections.abc import Generator
from contextlib import suppress

import psycopg

from intakt.errors import IntaktError
from intakt.formats.replica.file import POSITION
from intakt.sources.base import FeedContext, Parcel, Reader
from intakt.sources.replica.postgres import session
from intakt.sources.replica.postgres.cursors import SLOT, Cursors
from intakt.sources.replica.postgres.follower import Follower
from intakt.sources.replica.postgres.slot import Slot
from intakt.sources.replica.settings import ReplicaSettings

LET_GO_SECONDS = 20  # a server cannot shut down while a reader neither reads nor leaves
WATCH_SECONDS = 1


class LogReader(Reader):
    """If it is kept waiting, it ends the follower with its sessions and locks. The next starts from the cursors."""

    def __init__(self, source: ReplicaSettings, feed: FeedContext) -> None:
        self._source, self._feed = source, feed
        self._follower = Follower(source, feed, Cursors())
        self._parcels: Generator[Parcel] | None = None
        self._watch: Slot | None = None
        self._read_at = self._watched_at = time.monotonic()

    def read(self) -> Parcel:
        if not self._parcels:
            self._follower = Follower(self._source, self._feed, Cursors(self._feed.cursors()))
            self._parcels = self._follower.parcels()
        with session.translate_errors():
            parcel = next(self._parcels)
        self._read_at = self._watched_at = time.monotonic()
        return parcel

    def acknowledge(self, parcel: Parcel) -> None:
        follower = self._follower
        follower.delivered.close()
        follower.cursors.take_over(parcel.cursors)
        if follower.stream and POSITION in parcel.cursors:
            follower.stream.confirmed = follower.cursors.position
        self.idle(0)

    def idle(self, seconds: float) -> None:
        """A failure here costs no parcel. The next `read` meets it again, and reports it."""
        time.sleep(seconds)
        try:
            if stream := self._follower.stream:
                stream.tell()
            if time.monotonic() - self._read_at > LET_GO_SECONDS:
                self._let_go()
            if time.monotonic() - self._watched_at > WATCH_SECONDS:
                self._watched_at = time.monotonic()
                self._protect_source()
        except (psycopg.Error, IntaktError):
            self._let_go()
            self._stop_watching()

    def close(self) -> None:
        self._let_go()
        self._stop_watching()
        self._follower.delivered.close()

    def _protect_source(self) -> None:
        """If the guard has gone, a table that has lost its key refuses updates for as long as it stays published."""
        cursors = self._follower.cursors
        if SLOT in cursors:
            if not self._watch:
                self._watch = Slot(session.connect(self._source), cursors[SLOT])
            if self._watch.is_in_use():
                self._watch.guard()

    def _let_go(self) -> None:
        parcels, self._parcels = self._parcels, None
        if parcels:
            with suppress(psycopg.Error):
                parcels.close()

    def _stop_watching(self) -> None:
        if self._watch:
            self._watch.db.close()
        self._watch = None
