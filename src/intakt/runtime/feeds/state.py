"""A feed of the configuration, and its state in this process."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from intakt.db.statements import Connection
from intakt.errors import IntaktError
from intakt.intake.feeds import Feed, configured_feed
from intakt.intake.instructions import Instructions
from intakt.ledger import catalog
from intakt.schema.names import storable
from intakt.schema.spec import DatasetSpec
from intakt.secret_values import scrubbed
from intakt.sources.base import Source, Stream
from intakt.sync.reports import TROUBLED, Report, State

log = logging.getLogger("intakt.run")

SHOWN_PROBLEMS = 20


@dataclass(frozen=True)
class ConfiguredFeed:
    name: str
    tenant: str
    source: Source
    instructions: Callable[[Connection], Instructions]
    stream_instructions: Callable[[Connection, Stream], Instructions]
    stalled_after: float
    expected_every: float
    fingerprints: Mapping[str, str]
    """Of all the tenant's feeds in the configuration, by name."""
    declared: Mapping[str, DatasetSpec] = field(default_factory=dict)
    """The configuration's datasets, from which a replica takes its masks."""

    def feed(self, db: Connection) -> Feed:
        """Find it, also under an earlier name, or make it."""
        return configured_feed(db, catalog.tenant_named(db, self.tenant), self.name, self.fingerprints)


class FeedState:
    """The feed's thread writes it, and the monitor's reads it."""

    def __init__(self, feed: ConfiguredFeed, *, once: bool) -> None:
        self._feed = feed
        self._report = Report(once=once, expected_every=feed.expected_every, stalled_after=feed.stalled_after)
        self._doing, self._began, self._moved = "connecting to its source", time.monotonic(), time.monotonic()
        self._current_at: float | None = None
        self.retained_bytes: int | None = None

    def report(self) -> Report:
        report, limit, now = self._report, self._feed.stalled_after, time.monotonic()
        lag = None if self._current_at is None else round(now - self._current_at, 1)
        report = replace(report, lag=lag, retained_bytes=self.retained_bytes)
        if report.state in ("connecting", "flowing", "busy", "waiting") and now - self._began > limit:
            cause = f"it has been {self._doing} for over {limit:g} s. If that is normal, raise stalled_after_seconds."
            return replace(report, state="stalled", cause=cause)
        if report.state == "flowing" and report.backlog and now - self._moved > limit:
            cause = f"its source holds more, but has given nothing for over {limit:g} s. Run `intakt check`."
            return replace(report, state="stalled", cause=cause)
        return report

    def begin(self, doing: str) -> None:
        self._doing, self._began = doing, time.monotonic()

    def enter(self, state: State, cause: str | None = None) -> None:
        before = self._report
        self._report = replace(before, state=state, cause=cause)
        if state != "flowing":
            self._moved = time.monotonic()
        # Back-pressure comes and goes many times a second.
        if (state, cause) != (before.state, before.cause) and {state, before.state} != {"flowing", "waiting"}:
            level = logging.ERROR if state == "stopped" else logging.WARNING if state in TROUBLED else logging.INFO
            self._log(level, f"{state}: {cause}" if cause else state)

    def took(self, *, anything: bool, backlog: int | None, problems: Sequence[str], notices: Sequence[str]) -> None:
        problems = [describe_error(problem) for problem in problems[:SHOWN_PROBLEMS]]
        for problem in problems:
            if problem not in self._report.problems:
                self._log(logging.WARNING, problem)
        notices = [describe_error(notice) for notice in notices[:SHOWN_PROBLEMS]]
        for notice in notices:
            if notice not in self._report.notices:
                self._log(logging.WARNING, notice)
        if anything or not self._report.backlog:
            self._moved = time.monotonic()
        self._report = replace(self._report, backlog=backlog, problems=problems, notices=notices)
        self.enter("flowing")

    def note_lag(self, seconds: float) -> None:
        self._current_at = time.monotonic() - seconds

    def _log(self, level: int, text: str) -> None:
        facts = {"tenant": self._feed.tenant, "feed": self._feed.name, "state": self._report.state}
        log.log(level, "feed %s: %s", self._feed.name, text, extra={"facts": facts})


def describe_error(trouble: BaseException | str) -> str:
    """Words that may be logged and stored."""
    text = storable(scrubbed(str(trouble)))
    if isinstance(trouble, str | IntaktError):
        return text
    if isinstance(trouble, OSError):
        return f"its source cannot be reached: {text or type(trouble).__name__}. Run `intakt check`."
    return f"unexpected {type(trouble).__name__}: {text[:300]}. This is a bug in Intakt or a plug-in; report it."
