"""Runs and jobs, and mending what they wrote."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from intakt.api.remote import mending, work
from intakt.api.remote.paging import PAGE, Page
from intakt.api.types import RunInfo, Selection
from intakt.server.context import Server
from intakt.server.guards import SignedIn
from intakt.server.shapes import Id, Limit, Number, exactly

router = APIRouter(prefix="/v1", tags=["runs and jobs"])


@router.get("/runs")
def list_runs(
    person: SignedIn,
    server: Server,
    tenant: str | None = None,
    feed: str | None = None,
    state: work.State | None = None,
    after: str | None = None,
    limit: Limit = PAGE,
) -> Page[RunInfo]:
    """Newest first. A run's state is that of its job which is furthest from done."""
    return work.runs(server, person, tenant=tenant, feed=feed, state=state, after=after, limit=limit)


@router.get("/runs/{run_id}")
def get_run(run_id: Id, person: SignedIn, server: Server) -> RunInfo:
    return work.run(server, person, run_id)


@router.get("/jobs", response_model=Page[dict[str, Any]])
def list_jobs(
    person: SignedIn,
    server: Server,
    tenant: str | None = None,
    feed: str | None = None,
    state: work.State | None = None,
    after: str | None = None,
    limit: Limit = PAGE,
) -> Response:
    """Newest first, each as `intakt jobs --json` gives it."""
    return exactly(work.jobs(server, person, tenant=tenant, feed=feed, state=state, after=after, limit=limit))


@router.get("/jobs/{job_id}", response_model=dict[str, Any])
def get_job(job_id: Id, person: SignedIn, server: Server) -> Response:
    return exactly(work.job(server, person, job_id))


class Rereading(BaseModel):
    model_config = ConfigDict(extra="forbid")
    options: dict[str, str] = {}
    """Laid over those that the job has."""


@router.post("/jobs/{job_id}/{remedy}", response_model=dict[str, Any])
def remedy_job(
    job_id: Id, remedy: work.Remedy, person: SignedIn, server: Server, how: Rereading | None = None
) -> Response:
    """Needs `jobs.operate`. Gives the job as it then stands."""
    return exactly(work.remedy(server, person, job_id, remedy, how.options if how else {}))


class Deliveries(BaseModel):
    """Those of the tenant's that meet every part which is given. It needs `deliveries`, `run` or `feed`."""

    model_config = ConfigDict(extra="forbid")
    tenant: str
    deliveries: list[Number] | None = Field(None, min_length=1)
    run: Number | None = None
    feed: str | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    dry_run: bool = False

    def selection(self) -> Selection:
        return Selection(
            tenant=self.tenant,
            delivery=self.deliveries,
            run=self.run,
            feed=self.feed,
            since=self.since,
            until=self.until,
        )


class Reparse(Deliveries):
    options: dict[str, str] = {}
    """Laid over those that each delivery first had."""


@router.post("/reparses", response_model=list[dict[str, Any]])
def reparse(asked: Reparse, person: SignedIn, server: Server) -> Response:
    """Needs `jobs.operate`. Queues a job for each feed, or with `dry_run` says what would change."""
    return exactly(mending.reparse(server, person, asked.selection(), asked.options, dry_run=asked.dry_run))


@router.post("/withdrawals", response_model=list[dict[str, Any]])
def withdraw(asked: Deliveries, person: SignedIn, server: Server) -> Response:
    """Needs `jobs.operate`. Queues a job for each feed, or with `dry_run` says what would change."""
    return exactly(mending.withdraw(server, person, asked.selection(), dry_run=asked.dry_run))
