"""What else runs inside `intakt run`, beside the feeds: schedules, for one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from threading import Event
from typing import NamedTuple

from intakt.db.statements import Connection


@dataclass(frozen=True, kw_only=True)
class TaskStatus:
    kind: str
    """Such as `pipeline`."""
    name: str
    healthy: bool
    state: str
    """A word or two. Unlike the cause, it is shown to whoever asks /healthz."""
    cause: str | None = None
    notice: str | None = None


class Gauge(NamedTuple):
    name: str
    """Without the prefix `intakt_`."""
    meaning: str
    labels: Mapping[str, str]
    value: float


class Service(ABC):
    @abstractmethod
    def run(self, halt: Event, once: bool) -> None:
        """Work on this thread until `halt` is set or, with `once`, until nothing is due. An error ends the process."""

    def status(self, db: Connection) -> list[TaskStatus]:
        """From the database alone, so that any process can tell. It is asked twice a second."""
        return []

    def gauges(self, db: Connection) -> list[Gauge]:
        """Asked as often."""
        return []
