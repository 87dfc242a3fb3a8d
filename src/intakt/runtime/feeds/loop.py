"""Keeps one feed flowing: reads, commits, acknowledges, and starts again after trouble."""

import random
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from threading import Event, Thread
from typing import TypeVar

from intakt.archive.store import Store
from intakt.db.connection import Database
from intakt.errors import IntaktError, UnavailableError
from intakt.intake.cursors import FencedError
from intakt.outages import LONGEST_PAUSE_SECONDS, TICK_SECONDS, rest
from intakt.runtime.feeds import backlog as line
from intakt.runtime.feeds.backlog import Line
from intakt.runtime.feeds.handover import Handover, RefusedFileError, check_for_messages
from intakt.runtime.feeds.session import FeedSession, StandbyError
from intakt.runtime.feeds.state import Pulse, Standing, told
from intakt.sources.base import FileChangedError, Parcel, Reader

WAITING_JOBS = 8  # with so many in line, the source keeps the rest
STOPPED_SECONDS = 60
ONCE_PATIENCE_SECONDS = 15
Result = TypeVar("Result")


class _EndError(Exception):
    """The feed is told to stop, or `--once` has given up."""


class FeedLoop:
    def __init__(self, database: Database, store: Store, standing: Standing, stop: Event, *, once: bool) -> None:
        self.standing, self.pulse = standing, Pulse(standing)
        self._store, self._stop, self._once = store, stop, once
        self._session = FeedSession(database, standing, once=once)
        self._reader: Reader | None = None
        self._pause = TICK_SECONDS
        self._troubled_since: float | None = None
        self._committed_at = 0.0

    def run(self, *, until_written: bool) -> None:
        with suppress(_EndError):
            while not self._attempt():
                pass
            self.pulse.enter("drained")
            while until_written and (jobs := self._line()).jobs and not jobs.stopped_by:
                self._idle(TICK_SECONDS)
        self._session.close()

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
        source = self.standing.source
        self._await_room()
        if source.gives_messages:
            with self._session.open() as db:
                check_for_messages(self.standing.instructions(db))
        self.pulse.begin("connecting to its source")
        reader = self._reader = source.connect(self._session)
        while True:
            self.pulse.begin("reading from its source")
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
            self._insist("storing a delivery", Handover(self._session, self._store, self.standing, parcel).commit)
            self._committed_at = time.monotonic()
        reader.acknowledge(parcel)
        if self._troubled_since and parcel.backlog and not anything:
            return  # a source that fails at the same message each time has not recovered by connecting again
        self._pause, self._troubled_since = TICK_SECONDS, None
        self.pulse.took(anything=anything, backlog=parcel.backlog, problems=parcel.problems)

    def _rest(self, parcel: Parcel) -> None:
        deadline = time.monotonic() + parcel.rest
        while (left := deadline - time.monotonic()) > 0:
            self._idle(min(left, 5))
            if left > 5:
                self._line()  # so that a session which ended takes the lead again

    def _await_room(self) -> None:
        self._idle(0)
        # A job may have stopped on a file that was half copied, and the rest of that file then ends it.
        while ((jobs := self._line()).stopped_by and not self.standing.source.lists_files) or jobs.jobs >= WAITING_JOBS:
            self.pulse.enter("waiting")
            if jobs.stopped_by and self._once:
                raise _EndError
            self._idle(1 if jobs.stopped_by else TICK_SECONDS / 2)

    def _line(self) -> Line:
        def ask() -> Line:
            with self._session.open() as db:
                return line.of(db, self._session.feed)

        return self._insist("waiting for the database", ask)

    def _insist(self, doing: str, work: Callable[[], Result]) -> Result:
        """Try until the database and the archive are back, with the reader kept alive."""
        while True:
            self.pulse.begin(doing)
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
        self.pulse.enter(
            "stopped" if gives_up or not can_heal else "standby" if is_standby else "retrying", told(error)
        )
        if gives_up:
            raise _EndError
        self._pause = 1 if is_standby else min(self._pause * 1.5, LONGEST_PAUSE_SECONDS)
        if not can_heal:
            self._session.close()  # another process may fare better
        self._idle(self._pause * random.uniform(0.7, 1) if can_heal else STOPPED_SECONDS)

    def _idle(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self._stop.is_set():
            self.pulse.begin("keeping its connection alive")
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
            self.pulse.begin("closing its connection")
            with suppress(Exception):  # the connection may be the very thing that broke
                reader.close()
