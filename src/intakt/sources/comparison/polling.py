"""A reader that polls at intervals, and at once when `intakt compare` asks."""

import time
from abc import abstractmethod
from concurrent.futures import Future, wait
from dataclasses import replace
from threading import Event, Thread

from intakt.backoff import TICK_SECONDS
from intakt.sources.base import SEGMENT_SECONDS, FeedContext, Move, Parcel, Reader
from intakt.sources.comparison.requests import LOOK_SECONDS, REQUEST, Request, request_in

FEWEST_SECONDS = 0.05
LAST_WORDS_SECONDS = 3


class _ClosedError(Exception):
    """Ends a poll that nobody waits for."""


class PollingReader(Reader):
    """A poll may take long, so it runs on a thread. While it moves, `read` returns empty parcels to show that."""

    def __init__(self, feed: FeedContext, seconds: float) -> None:
        self._feed, self._seconds, self._due = feed, max(seconds, FEWEST_SECONDS), 0.0
        self._resting = Parcel()
        self._asked: dict[str, str] = {}
        self._polling: Future[Parcel | None] | None = None
        self._has_moved, self._is_closed = Event(), Event()

    @abstractmethod
    def poll(self, request: Request | None) -> Parcel | None:
        """All that the source has committed, or None if that must wait for the feed's jobs. Call `tick` often."""

    def settle(self, parcel: Parcel) -> None:
        """The parcel of the last poll is durable."""

    @abstractmethod
    def release(self) -> None:
        """Let go of what the last poll holds."""

    def busy(self, resting: Parcel) -> Parcel:
        """What `read` returns while a poll goes on. `resting` has the last one's problems and notices."""
        return resting

    def tick(self) -> None:
        if self._is_closed.is_set():
            raise _ClosedError
        self._has_moved.set()

    def read(self) -> Parcel:
        if not self._polling:
            self._asked = self._feed.cursors([REQUEST])
            if not self._asked and (left := self._due - time.monotonic()) > 0:
                return replace(self._resting, drained=True, rest=min(left, LOOK_SECONDS))
            self._polling = Future()
            Thread(target=self._run, args=(self._polling,), daemon=True).start()
        while wait([self._polling], SEGMENT_SECONDS).not_done:
            if self._has_moved.is_set():
                self._has_moved.clear()
                return self.busy(self._resting)
        if (parcel := self._polling.result()) is None:
            self._polling = None
            return replace(self._resting, rest=2 * TICK_SECONDS)
        self._due = time.monotonic() + self._seconds
        self._resting = Parcel(problems=parcel.problems, notices=parcel.notices)
        cursors = {**parcel.cursors, **{name: Move(text, None) for name, text in self._asked.items()}}
        return replace(parcel, cursors=cursors, drained=True, rest=min(self._seconds, LOOK_SECONDS))

    def acknowledge(self, parcel: Parcel) -> None:
        if parcel.drained and self._polling:
            self._polling = None
            self.settle(parcel)
            self.release()

    def close(self) -> None:
        self._is_closed.set()
        if self._polling:
            self._polling.add_done_callback(lambda _: self.release())
            wait([self._polling], LAST_WORDS_SECONDS)

    def _run(self, result: "Future[Parcel | None]") -> None:
        try:
            result.set_result(self.poll(request_in(self._asked)))
        except BaseException as error:
            result.set_exception(error)
