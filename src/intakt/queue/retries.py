"""How often and how soon a job is tried again."""

from dataclasses import dataclass
from datetime import timedelta

from intakt.backoff import Backoff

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
        return timedelta(seconds=Backoff(self.backoff, max(self.backoff, LONGEST_WAIT_SECONDS)).seconds(failures))


DEFAULT_RETRIES = Retries()
