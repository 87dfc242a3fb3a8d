"""A reader that polls at intervals, and at once when `intakt compare` asks."""

import time
from abc import abstractmethod
from dataclasses import replace

from intakt.backoff import TICK_SECONDS
from intakt.sources.base import FeedContext, Move, Parcel, Reader
from intakt.sources.comparison.requests import LOOK_SECONDS, REQUEST, Request, request_in

FEWEST_SECONDS = 0.05


class PollingReader(Reader):
    def __init__(self, feed: FeedContext, seconds: float) -> None:
        self._feed, self._seconds, self._due = feed, max(seconds, FEWEST_SECONDS), 0.0
        self._resting = Parcel()

    @abstractmethod
    def poll(self, request: Request | None) -> Parcel | None:
        """All that the source has committed, or None if that must wait for the feed's jobs."""

    def read(self) -> Parcel:
        asked = self._feed.cursors([REQUEST])
        if not asked and (left := self._due - time.monotonic()) > 0:
            return replace(self._resting, rest=min(left, LOOK_SECONDS))
        if (parcel := self.poll(request_in(asked))) is None:
            return replace(self._resting, drained=False, rest=TICK_SECONDS)
        self._due = time.monotonic() + self._seconds
        self._resting = Parcel(drained=True, problems=parcel.problems, notices=parcel.notices)
        answered = {name: Move(text, None) for name, text in asked.items()}
        return replace(
            parcel, cursors={**parcel.cursors, **answered}, drained=True, rest=min(self._seconds, LOOK_SECONDS)
        )
