"""How long to wait after a failure, and a wait that can be cut short."""

import random
import time
from dataclasses import dataclass
from threading import Event

TICK_SECONDS = 0.1


@dataclass(frozen=True)
class Backoff:
    first: float
    longest: float
    factor: float = 2

    def seconds(self, failures: int) -> float:
        """Up to a quarter is taken off by chance, so that all who failed in one outage do not come back at once."""
        return min(self.first * self.factor ** min(failures - 1, 100), self.longest) * random.uniform(0.75, 1)


RECONNECTING = Backoff(TICK_SECONDS, 5, factor=1.5)
"""For a database or a broker that is away."""


def rest(seconds: float, stop: Event, bell: Event | None = None) -> None:
    """Wait, but not past either event. `stop` is only polled, so a signal handler finds it unlocked."""
    deadline, bell = time.monotonic() + seconds, bell or Event()
    while not stop.is_set() and (left := deadline - time.monotonic()) > 0 and not bell.wait(min(left, TICK_SECONDS)):
        pass
