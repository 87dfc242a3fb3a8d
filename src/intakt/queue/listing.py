"""Jobs and runs as a person sees them. All of it comes from the database."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, get_args

import msgspec
from psycopg.rows import dict_row

from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UsageError
from intakt.queue.outcome import Outcome

SQL = Statements(__file__)
State = Literal["queued", "running", "done", "held", "failed", "dead", "cancelled"]
STATES: tuple[State, ...] = get_args(State)


@dataclass(frozen=True)
class DeliveryInfo:
    delivery: int
    run: int
    name: str
    sha256: str
    size: int
    state: str


@dataclass(frozen=True)
class JobEvent:
    at: datetime
    event: str
    by: str | None
    detail: str | None


@dataclass(frozen=True)
class JobInfo:
    job: int
    kind: str
    state: str
    tenant: str
    feed: str
    attended: bool
    """Whether a command such as `load` runs it, and not a worker."""
    forced: bool
    attempts: int
    worker: str | None
    created_at: datetime
    finished_at: datetime | None
    next_attempt_at: datetime | None
    waits_for: int | None
    """The first job in its feed's line, if that is another."""
    holds_up: int
    """How many jobs wait behind it."""
    error: str | None
    outcome: Outcome | None
    deliveries: list[DeliveryInfo]
    events: list[JobEvent]

    @property
    def next_step(self) -> str:
        retry, force, give_up = (f"`intakt jobs {verb} {self.job}`" for verb in ("retry", "force", "give-up"))
        stopped = "" if self.attended else " Its feed waits until then."
        if self.state == "held":
            return f"Write it with {force}, or drop it with {give_up}.{stopped}"
        if self.state in ("dead", "failed"):
            return f"Mend the cause and run {retry}, or drop it with {give_up}.{stopped}"
        if self.state != "queued":
            return ""
        if self.waits_for:
            return f"It waits for job {self.waits_for}."
        return f"A worker will try again; {retry} cuts the wait short." if self.error else "It waits for a worker."


@dataclass(frozen=True)
class RunInfo:
    run: int
    kind: str
    state: str
    """That of its job which is furthest from done."""
    tenant: str
    feeds: list[str]
    started_at: datetime
    deliveries: list[DeliveryInfo]
    jobs: list[int]
    version: str | None
    """Of the software that a sync read."""
    error: str | None
    """Why a sync or pull failed before it delivered anything."""


def jobs(
    db: Connection,
    *,
    ids: list[int] | None = None,
    state: str | None = None,
    tenant: str | None = None,
    feed: str | None = None,
    limit: int | None = None,
) -> list[JobInfo]:
    rows = _rows(db, "jobs", ids=ids, state=_known(state), tenant=tenant, feed=feed, limit=limit)
    return msgspec.convert(rows, list[JobInfo])


def job(db: Connection, id_: int) -> JobInfo:
    if found := jobs(db, ids=[id_]):
        return found[0]
    raise no_such("job", id_)


def runs(
    db: Connection,
    *,
    id_: int | None = None,
    state: str | None = None,
    tenant: str | None = None,
    feed: str | None = None,
    tenants: list[int] | None = None,
    before: int | None = None,
    limit: int | None = None,
) -> list[RunInfo]:
    wanted = {"id": id_, "state": _known(state), "tenant": tenant, "tenants": tenants, "feed": feed, "before": before}
    rows = _rows(db, "runs", limit=limit, **wanted)
    return msgspec.convert(rows, list[RunInfo])


def run(db: Connection, id_: int) -> RunInfo:
    if found := runs(db, id_=id_):
        return found[0]
    raise no_such("run", id_)


def no_such(what: str, id_: int) -> IntaktError:
    return IntaktError(f"there is no {what} {id_}. `intakt {what}s` lists them.")


def _known(state: str | None) -> str | None:
    if state not in (None, *STATES):
        raise UsageError(f"there is no state {state!r}. Choose from {', '.join(STATES)}.")
    return state


def _rows(db: Connection, statement: str, **arguments: Any) -> list[Any]:
    cursor = SQL.run(db, statement, **arguments)
    cursor.row_factory = dict_row
    return cursor.fetchall()
