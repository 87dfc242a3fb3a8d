"""When a parcel ends. MQTT says neither that the broker's window is full nor that its queue is empty."""

import time
from collections.abc import Callable

from intakt.sources.base import SEGMENT_SECONDS

SILENCE_SECONDS = 0.001
TRUSTED_SECONDS = 10


class Pace:
    """The count of a parcel that ran its whole time may be the window. Later ones end as soon as they stall there."""

    def __init__(self) -> None:
        self._window = self._most = 0
        self._measured = 0.0

    def collect(self, serve: Callable[[float], bool], count: Callable[[], int], must_stop: Callable[[], bool]) -> bool:
        """Serve until the parcel should end. Return whether the broker had nothing more to send."""
        began, silent = time.monotonic(), 0.0
        window = self._window if began - self._measured < TRUSTED_SECONDS else 0
        while not must_stop():
            now = time.monotonic()
            if (left := began + SEGMENT_SECONDS - now) <= 0:
                self._window, self._measured, self._most = count(), now, max(self._most, count())
                return not count() or (count() < self._most and silent > SEGMENT_SECONDS / 2)
            if 0 < window == count():
                if not serve(SILENCE_SECONDS):
                    break
            elif not serve(0):
                serve(left)
                silent += time.monotonic() - now
        return False
