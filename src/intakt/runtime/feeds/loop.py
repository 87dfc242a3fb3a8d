"""Keeps one feed flowing: reads, commits, acknowledges, and starts again after trouble."""

import random
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from threading import Event, Thread
from typing import TypeVar

from intakt.archive.archive import Archive
from intakt.archive.store import Store
from intakt.backoff import RECONNECTING, TICK_SECONDS, rest
from intakt.db.connection import Database
from intakt.errors import IntaktError, UnavailableError
from intakt.intake.cursors import FencedError
from intakt.runtime.feeds.handover import Handover, RefusedFileError, check_for_messages, probe_archive
from intakt.runtime.feeds.retained_log import retained_bytes
from intakt.runtime.feeds.session import FeedSession, StandbyError, WaitingJobs, waiting_jobs
from intakt.runtime.feeds.state import ConfiguredFeed, FeedState, describe_error
from intakt.sources.base import FileChangedError, Parcel, Reader
from intakt.sources.replica.delivery import ReplicaParcel

WAITING_JOBS = 8  # with so many in line, the source keeps the rest
WAITING_REPLICA_JOBS = 2  # a write costs by the number of its tables, so fewer and larger ones catch up sooner
STANDBY_SECONDS, STOPPED_SECONDS = 1, 60
ONCE_PATIENCE_SECONDS = 15
RETAINED_LOG_SECONDS = 10
Result = TypeVar("Result")


class _EndError(Exception):
    """The feed is told to stop, or `--once` has given up."""


class FeedLoop:
    def __init__(
        self, database: Database, store: Store, configured: ConfiguredFeed, stop: Event, *, once: bool
    ) -> None:
        self.configured, self.state = configured, FeedState(configured, once=once)
        self._database, self._store, self._stop, self._once = database, store, stop, once
        self._session = FeedSession(database, configured, once=once)
        self._reader: Reader | None = None
        self._failures = 0
        self._troubled_since: float | None = None
        self._committed_at = 0.0

    def run(self, *, until_written: bool) -> None:
        if self.configured.source.gives_tables and not self._once:
            Thread(target=self._watch_retained_log, daemon=True).start()
        with suppress(_EndError):
            while not self._attempt():
                pass
            self.state.enter("drained")
            while until_written and (jobs := self._waiting_jobs()).jobs and not jobs.stopped_by:
                self._idle(TICK_SECONDS)
        self._session.close()

    def _watch_retained_log(self) -> None:
        """Apart from the reader, since the log grows most while that stands still."""
        while not self._stop.is_set():
            self.state.retained_bytes = retained_bytes(self._database, self.configured)
            rest(RETAINED_LOG_SECONDS, self._stop)

    def _attempt(self) -> bool:
        """Whether the source is drained."""
        try:
            try:
                self._flow()
            finally:
                self._disconnect()
        except _EndError:
            raise
        except FencedError:
            self._idle(random.uniform(0, TICK_SECONDS))
        except Exception as error:
            self._recover(error)
        else:
            return True
        return False

    def _flow(self) -> None:
        source = self.configured.source
        self._await_room()
        if source.gives_messages:
            with self._session.open() as db:
                check_for_messages(self.configured.instructions(db), source)
                self._session.note_latest_delivery(db)
        if source.redelivers:
            self._insist("trying the archive", partial(probe_archive, Archive(self._store, self.configured.tenant)))
        self.state.begin("connecting to its source")
        reader = self._reader = source.connect(self._session)
        while True:
            self.state.begin("reading from its source")
            parcel = reader.read()
            try:
                self._take(reader, parcel)
            except FileChangedError:
                pass
            except RefusedFileError as refused:
                reader.refuse(refused.file, refused.cause)
            else:
                if parcel.drained and self._once:
                    return
                self._rest(parcel)
            del parcel  # or two would be in memory
            self._await_room()

    def _take(self, reader: Reader, parcel: Parcel) -> None:
        anything = bool(parcel.messages or parcel.files or parcel.cursors)
        # Batches close by time only while an empty parcel now and then says that nothing is behind.
        if anything or self._once or time.monotonic() - self._committed_at >= 1:
            self._insist("storing a delivery", Handover(self._session, self._store, self.configured, parcel).commit)
            self._committed_at = time.monotonic()
        reader.acknowledge(parcel)
        if isinstance(parcel, ReplicaParcel) and parcel.lag is not None:
            self.state.note_lag(parcel.lag)
        if isinstance(parcel, ReplicaParcel) and parcel.doing:
            # Work that fails at its end each time has not recovered by starting again.
            self.state.enter(
                "stalled" if parcel.problems else "busy", " ".join(parcel.problems) or f"it is {parcel.doing}."
            )
            return
        if self._troubled_since and parcel.backlog and not (parcel.messages or parcel.files):
            return  # a source that fails at the same message each time has not recovered by connecting again
        self._failures, self._troubled_since = 0, None
        self.state.took(anything=anything, backlog=parcel.backlog, problems=parcel.problems, notices=parcel.notices)

    def _rest(self, parcel: Parcel) -> None:
        deadline = time.monotonic() + parcel.rest
        while (left := deadline - time.monotonic()) > 0:
            self._idle(min(left, 5))
            if left > 5:
                self._waiting_jobs()  # so that a session which ended takes the lead again

    def _await_room(self) -> None:
        self._idle(0)
        # A job may have stopped on a file that was half copied, and the rest of that file then ends it.
        while ((jobs := self._waiting_jobs()).stopped_by and not self.configured.source.lists_files) or jobs.jobs >= (
            WAITING_REPLICA_JOBS if self.configured.source.gives_tables else WAITING_JOBS
        ):
            self.state.enter("waiting")
            if jobs.stopped_by and self._once:
                raise _EndError
            self._idle(1 if jobs.stopped_by else TICK_SECONDS / 2)

    def _waiting_jobs(self) -> WaitingJobs:
        def ask() -> WaitingJobs:
            with self._session.open() as db:
                return waiting_jobs(db, self._session.feed)

        return self._insist("waiting for the database", ask)

    def _insist(self, doing: str, work: Callable[[], Result]) -> Result:
        """Try until the database and the archive are back, with the reader kept alive."""
        while True:
            self.state.begin(doing)
            done = self._beside(work)
            if not isinstance(error := done.exception(), UnavailableError):
                return done.result()
            self._recover(error)

    def _beside(self, work: Callable[[], Result]) -> Future[Result]:
        done: Future[Result] = Future()

        def run() -> None:
            try:
                done.set_result(work())
            except BaseException as error:
                done.set_exception(error)

        # A daemon, so that a database which never answers cannot keep the process from ending.
        Thread(target=run, daemon=True).start()
        try:
            while wait([done], 2 * TICK_SECONDS).not_done:
                if self._reader:
                    self._reader.idle(0)
        finally:
            wait([done])
        return done

    def _recover(self, error: Exception) -> None:
        can_heal = error.retryable if isinstance(error, IntaktError) else isinstance(error, OSError)
        is_standby = isinstance(error, StandbyError)
        self._troubled_since = self._troubled_since or time.monotonic()
        gives_up = self._once and (not can_heal or time.monotonic() - self._troubled_since > ONCE_PATIENCE_SECONDS)
        self.state.enter(
            "stopped" if gives_up or not can_heal else "standby" if is_standby else "retrying", describe_error(error)
        )
        if gives_up:
            raise _EndError
        self._failures += 1
        if not can_heal:
            self._session.close()  # another process may fare better
            self._idle(STOPPED_SECONDS)
        else:
            self._idle(STANDBY_SECONDS if is_standby else RECONNECTING.seconds(self._failures))

    def _idle(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self._stop.is_set():
            self.state.begin("keeping its connection alive")
            if (left := min(deadline - time.monotonic(), 2 * TICK_SECONDS)) <= 0:
                return
            if self._reader:
                self._reader.idle(left)
            else:
                rest(left, self._stop)
        raise _EndError

    def _disconnect(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            self.state.begin("closing its connection")
            with suppress(Exception):  # the connection may be the very thing that broke
                reader.close()
