"""A feed's one state. The console, the API, the sync client's card and `intakt status` all show this."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from intakt.db.statements import Connection, Statements
from intakt.ledger.edits import is_own
from intakt.queue.outcome import Outcome
from intakt.sync import reports
from intakt.sync.reports import Published, Report, SourceState

SQL = Statements(__file__)
GRACE = timedelta(hours=2)  # a large upload over a bad line is late, not silent
PATIENCE_SECONDS = 900
"""How long a job may wait while no worker takes any of its feed's, unless the feed has a limit of its own."""
INTENDED_SKIPS = ["proprietary_index"]
FEWEST_MESSAGES = 20
PIPELINES_PREFIX = "pipeline:"
SOURCE_FAILS = "its source cannot be read. `intakt status` on the server says why."
State = Literal[
    "paused",
    "needs_credential",
    "needs_reparse",
    "blocked",
    "failing",
    "stalled",
    "skipping",
    "silent",
    "queued",
    "given_up",
    "new",
    "ok",
]
TROUBLED = ("needs_credential", "needs_reparse", "blocked", "failing", "stalled", "skipping", "silent")


class Configured(NamedTuple):
    """What only a caller with intakt.yaml knows of a feed."""

    expected_every: float
    stalled_after: float
    own: Report | None
    """From the caller's own process, if that runs the feed. It is newer than any that was published."""


@dataclass(frozen=True)
class Health:
    state: State
    detail: str | None = None
    """Why, for anyone who may see the feed. It never quotes a source, whose errors name hosts and files."""
    source: SourceState | None = None
    """For a feed of intakt.yaml: the state in the finer terms of `intakt status`, with the cause in full."""

    @property
    def healthy(self) -> bool:
        return self.state not in TROUBLED


class _FirstJob(Struct):
    id: int
    state: str
    error: str | None
    still_seconds: float
    blockers: list[int]


class _PipelineRun(Struct):
    id: int
    state: str
    """`running` only once it is past its expected time."""


class _Facts(Struct):
    name: str
    paused: bool
    is_pulled: bool
    lacks_credential: bool
    revoked: bool
    is_corrected: bool
    overdue_since: datetime | None
    sync_error: str | None
    has_succeeded: bool
    refusal: str | None
    given_up: int | None
    outcome: Outcome | None
    pipeline_run: _PipelineRun | None
    is_page: bool
    first: _FirstJob | None
    published: list[Published]


def of_feeds(db: Connection, ids: Sequence[int], configured: Mapping[int, Configured] = {}) -> dict[int, Health]:
    """By each feed's id, in one statement."""
    found = {}
    constants = {"grace": GRACE, "intended": INTENDED_SKIPS, "pipeline_prefix": PIPELINES_PREFIX}
    for id_, stated in SQL.run(db, "facts", feeds=list(ids), **constants):
        facts = msgspec.json.decode(stated, type=_Facts)
        source = _source(facts.published, configured.get(id_))
        if source and source.report.lag is not None and facts.first:  # what it has handed in is not yet in the tables
            lag = round(source.report.lag + facts.first.still_seconds, 1)
            source = source._replace(report=replace(source.report, lag=lag))
        found[id_] = next(_findings(facts, source))
    return found


def before_first_run(own: Report | None) -> Health:
    """Of a feed in intakt.yaml that the database does not have yet."""
    source = reports.running(own) if own else reports.NEVER_RUN
    return next(_of_source(source), Health("new", None, source))


def silence(due_at: datetime) -> str:
    return f"no run has succeeded since it was due at {due_at:%Y-%m-%d %H:%M} UTC."


def _source(published: list[Published], configured: Configured | None) -> SourceState | None:
    if configured:
        limits = {"expected_every": configured.expected_every, "stalled_after": configured.stalled_after}
        if configured.own:
            return reports.running(replace(configured.own, **limits))
        if not published:
            return reports.NEVER_RUN
        published = [replace(each, report=replace(each.report, **limits)) for each in published]
    return reports.summed_up(published) if published else None


def _findings(facts: _Facts, source: SourceState | None) -> Iterator[Health]:
    """All that holds of the feed. The first is its state."""

    def of_data(state: State, detail: str, known_as: str | None = None, cause: str | None = None) -> Health:
        return Health(state, detail, source and source._replace(state=known_as or state, cause=cause or detail))

    first = facts.first
    yield from _of_sync(facts)
    if first and first.state in ("held", "dead"):
        cause = f"job {first.id} is {first.state}: {first.error} See `intakt jobs explain {first.id}`."
        yield of_data("blocked", _in_the_way(first), "stopped", cause)
    yield from _of_source(source) if source else ()
    if first and first.state == "queued" and first.error:
        cause = f"job {first.id} failed, and will be tried again: {first.error}"
        yield of_data("blocked", _in_the_way(first), "stalled", cause)
    if error := facts.sync_error or (None if is_own(facts.name) else facts.refusal):
        yield of_data("failing", error)
    if (run := facts.pipeline_run) and run.state in ("failed", "interrupted"):
        yield of_data("failing", f"run {run.id} of its pipeline wrote nothing. The pipeline's page says why.")
    if run and run.state == "running":
        yield of_data("stalled", f"run {run.id} of its pipeline has not ended in its expected time.")
    if first and (why := _why_still(first, source.report.stalled_after if source else PATIENCE_SECONDS)):
        yield of_data("stalled", why)
    if not first and (unstored := _unstored(facts.outcome, is_page=facts.is_page)):
        yield of_data("skipping", unstored)
    if facts.overdue_since:
        advice = "Check that `intakt run` is running." if facts.is_pulled else "Check its computer and the line."
        yield Health("silent", f"{silence(facts.overdue_since)} {advice}")
    if first:
        yield Health("queued", "data has arrived, and is not yet in the tables.", source)
    if facts.given_up:
        detail = f"its last delivery is not in the tables, since job {facts.given_up} was given up."
        yield Health("given_up", detail, source)
    yield Health("ok" if facts.has_succeeded else "new", None, source)


def _of_sync(facts: _Facts) -> Iterator[Health]:
    if facts.paused:
        yield Health("paused")
    if facts.lacks_credential:
        yield Health("needs_credential", "hand over the vendor's credential.")
    if facts.revoked:
        yield Health("needs_credential", "its client is revoked. Set the feed up again.")
    if facts.is_corrected:
        detail = "its options have changed, and its earlier data was read with the old ones. Re-parse that, or keep it."
        yield Health("needs_reparse", detail)


def _of_source(source: SourceState) -> Iterator[Health]:
    if source.fails:
        yield Health("failing", SOURCE_FAILS, source)
    if not source.runs:
        unread = "no process reads its source. Start `intakt run`."
        yield Health("silent", source.cause if source.state == "overdue" else unread, source)


def _in_the_way(job: _FirstJob) -> str:
    cause = job.error or "see that job."
    return f"job {job.id} did not go through, and later ones wait until it is retried or given up: {cause}"


def _why_still(first: _FirstJob, limit: float) -> str | None:
    if first.still_seconds <= limit:
        return None
    if first.state == "queued":
        return (
            f"no worker has taken job {first.id} for {first.still_seconds:,.0f} s. "
            "Start `intakt run` or `intakt worker`, or give it more workers."
        )
    if first.blockers:
        return f"job {first.id} waits for a lock that the database session {first.blockers[0]} holds. End that."
    return None


def _unstored(outcome: Outcome | None, *, is_page: bool) -> str | None:
    """Why nothing of the last delivery reached its main dataset, if most of it was skipped."""
    if not (outcome and outcome.datasets) or (is_page and outcome.rows < FEWEST_MESSAGES):
        return None
    skips = [each for each in outcome.skips if each.scope != "superseded" and each.reason not in INTENDED_SKIPS]
    if not skips or sum(each.count for each in skips) * 2 <= outcome.rows:
        return None
    most = max(skips, key=lambda each: each.count)
    main = outcome.datasets.get(most.dataset)
    if main and main.new + main.changed + main.unchanged + main.superseded:
        return None
    return f"nothing of its last delivery was stored in {most.dataset}: {most.reason.replace('_', ' ')}. See its skips."
