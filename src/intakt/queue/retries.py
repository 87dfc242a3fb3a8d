"""How often and how soon a job is tried again."""

import random
from dataclasses import dataclass
from datetime import timedelta

LONGEST_WAIT_SECONDS = 300


@dataclass(frozen=True)
class Retries:
    max_attempts: int = 10
    backoff: float = 2
    """Seconds after the first failure. Each further one doubles them."""

    def wait_after(self, failures: int) -> timedelta | None:
        """None once the attempts are used up."""
        if failures >= self.max_attempts:
            return None
        seconds = min(self.backoff * 2 ** min(failures - 1, 30), max(self.backoff, LONGEST_WAIT_SECONDS))
        # Jobs that failed in one outage should not all come back in one moment.
        return timedelta(seconds=seconds * random.uniform(0.75, 1))


DEFAULT_RETRIES = Retries()
