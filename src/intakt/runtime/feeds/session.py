"""A feed's session on the database, which comes back after an outage and holds the right to read the source."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from threading import RLock, Thread
from typing import NamedTuple

import psycopg

from intakt.db.connection import Database
from intakt.db.failures import left_if_read_only, translate_errors
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UnavailableError
from intakt.intake import cursors, deliveries, feeds, replicas
from intakt.intake.feeds import Feed
from intakt.ledger import catalog
from intakt.runtime.feeds.state import ConfiguredFeed
from intakt.schema.names import dataset_of_stream
from intakt.schema.spec import Mode
from intakt.sources.base import STREAM
from intakt.sources.comparison.datasets import Datasets, at_latest_write

SQL = Statements(__file__)
PAUSED_AFTER = "30s"  # a process that is silent for so long gives up its feed and its locks
SIGN_OF_LIFE_SECONDS = 1


class StandbyError(IntaktError):
    retryable = True


class FeedSession:
    """It is also the `FeedContext` that a source sees."""

    def __init__(self, database: Database, configured: ConfiguredFeed, *, once: bool, reads: bool = True) -> None:
        self._database, self._configured, self._reads = database, configured, reads
        self.tenant, self.once, self.home = configured.tenant, once, database.home
        self._db: Connection | None = None
        self._feed: Feed | None = None
        self._turn = RLock()
        self._latest_delivery: int | None = None

    @property
    def name(self) -> str:
        """A broker keeps a session under it, so it is the one that the feed first had."""
        return self._feed.first_name if self._feed else self._configured.name

    @property
    def mode(self) -> Mode:
        with self.open() as db:
            return self._configured.instructions(db).mode

    @property
    def feed(self) -> Feed:
        assert self._feed
        return self._feed

    def cursors(self, names: Collection[str] | None = None) -> dict[str, str]:
        with self.open() as db:
            if self._feed and self._reads and self._configured.source.gives_streams:
                self._empty_cursors_of_lost_streams(db)
            return cursors.read(db, self._feed, names) if self._feed else {}

    def _empty_cursors_of_lost_streams(self, db: Connection) -> None:
        with db.transaction():
            deliveries.lock_feed(db, self.feed)
            schema, stored = self._configured.instructions(db).into or "", cursors.read(db, self.feed)
            for name in [name for name in stored if name.startswith(STREAM) and not waiting_jobs(db, self.feed).jobs]:
                dataset = catalog.canonical_name(db, dataset_of_stream(schema, name.removeprefix(STREAM)))
                if not catalog.find_table(db, dataset):
                    cursors.move(db, self.feed, {name: (stored[name], "")})

    @contextmanager
    def datasets(self) -> Iterator[Datasets]:
        """In a session of their own, since reading them may take long."""
        with self.open() as db:
            instructions = self._configured.instructions(db)
        with at_latest_write(self._database, self.feed, instructions) as datasets:
            yield datasets

    @contextmanager
    def open(self) -> Iterator[Connection]:
        with self._turn, translate_errors():
            if self._db is None or self._db.closed:
                self._db = self._connected()
            with left_if_read_only(self._db):
                try:
                    yield self._db
                except Exception as error:
                    if self._db.closed:  # whatever was raised, this is the cause
                        raise UnavailableError("the database session ended. Check that the database is up.") from error
                    raise

    @contextmanager
    def unhurried(self, db: Connection) -> Iterator[None]:
        """For work that may rightly leave the session idle for long, such as archiving a large file."""
        SQL.run(db, "limit_silence", limit="0")
        try:
            yield
        finally:
            if not db.closed:
                SQL.run(db, "limit_silence", limit=PAUSED_AFTER)

    def note_latest_delivery(self, db: Connection) -> None:
        if self._is_fenced_by_deliveries:
            self._latest_delivery = SQL.value(db, "latest_delivery", feed=self.feed.id)

    def check_latest_delivery(self, db: Connection) -> None:
        """While this process was paused, another may have been given its messages, and newer ones after them."""
        if (
            self._is_fenced_by_deliveries
            and SQL.value(db, "latest_delivery", feed=self.feed.id) != self._latest_delivery
        ):
            raise cursors.FencedError("another process has read the source meanwhile, so this one connects again.")

    @property
    def _is_fenced_by_deliveries(self) -> bool:
        return self._configured.source.redelivers and not self._configured.source.shared

    def close(self) -> None:
        with self._turn:
            if self._db:
                self._db.close()

    def _connected(self) -> Connection:
        db = self._database.connect()
        try:
            self._configured.instructions(db)  # a feed that cannot work leaves no trace
            self._feed = self._feed or self._find(db)
            if self._reads:
                SQL.run(db, "limit_silence", limit=PAUSED_AFTER)
                self._take_lead(db)
                self._start_anew_for_another_dataset(db)
                Thread(target=self._keep_alive, args=(db,), daemon=True).start()
        except BaseException:
            db.close()
            raise
        return db

    def _start_anew_for_another_dataset(self, db: Connection) -> None:
        """What a folder or a pull has handed in is not in a dataset that is new to it, or was dropped since."""
        if self._configured.source.gives_tables:
            replicas.note_schema(db, self.feed, self._configured.instructions(db).into or "")
        if self._configured.source.lists_files or self._configured.source.conditional:
            instructions = self._configured.instructions(db)
            last = SQL.value(db, "last_selection", feed=self.feed.id)
            if last is not None and last.split(" ")[:2] != instructions.selection.split(" ")[:2]:
                with db.transaction():
                    deliveries.lock_feed(db, self.feed)
                    cursors.move(db, self.feed, {name: (at, None) for name, at in cursors.read(db, self.feed).items()})

    def _keep_alive(self, db: Connection) -> None:
        """A source that takes long to read is no paused process."""
        while not db.closed:
            time.sleep(SIGN_OF_LIFE_SECONDS)
            with self._turn, suppress(psycopg.Error):
                db.execute("select")

    def _find(self, db: Connection) -> Feed | None:
        """Only once, so that a running feed does not bring an erased tenant back."""
        if self._reads:
            return self._configured.feed(db)
        id_ = SQL.value(db, "find", tenant=self.tenant, name=self._configured.name)
        return feeds.feed_by_id(db, id_) if id_ else None

    def _take_lead(self, db: Connection) -> None:
        if not SQL.value(db, "exists", feed=self.feed.id):
            raise IntaktError(f"the tenant {self.tenant} was erased. Remove its feed from the configuration.")
        if not self._configured.source.shared and not SQL.value(db, "lead", feed=self.feed.id):
            raise StandbyError("another `intakt run` is reading its source.")


class WaitingJobs(NamedTuple):
    jobs: int
    stopped_by: int | None
    """A held or dead job."""


def waiting_jobs(db: Connection, feed: Feed) -> WaitingJobs:
    return WaitingJobs(*SQL.run(db, "waiting_jobs", feed=feed.id).fetchall()[0])
