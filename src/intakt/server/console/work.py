"""Runs, deliveries and jobs."""

from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, Response
from fastapi.responses import StreamingResponse

from intakt.api.amendments import ReplayReport
from intakt.api.remote import deliveries, work
from intakt.api.types import JobInfo
from intakt.errors import UsageError
from intakt.server.console.forms import FieldError, effects, options_in, seal
from intakt.server.console.rendering import NONE_IF_BLANK, Text, Visit, go_to
from intakt.server.shapes import Id

router = APIRouter(include_in_schema=False)
State = Annotated[work.State | None, NONE_IF_BLANK]
Typed = Annotated[str, Form()]
FILES_OF_A_RUN = 200
_WAITING = ("queued", "held", "failed", "dead")
_STATES = {"force": _WAITING, "retry": (*_WAITING, "cancelled"), "give-up": (*_WAITING, "running")}
"""Those in which a job takes each remedy."""
DeliveryState = Annotated[deliveries.State | None, NONE_IF_BLANK]


@router.get("/runs")
def runs(visit: Visit, tenant: Text = None, feed: Text = None, state: State = None, after: Text = None) -> Response:
    return visit.page("runs", page=work.runs(*visit.asker, tenant=tenant, feed=feed, state=state, after=after))


@router.get("/runs/{run_id}")
def run(visit: Visit, run_id: Id) -> Response:
    found = work.run(*visit.asker, run_id)
    files = deliveries.deliveries(*visit.asker, tenant=found.tenant, run=run_id, limit=FILES_OF_A_RUN).items
    return visit.page("run", run=found, jobs=work.jobs_of(*visit.asker, found), deliveries=files[::-1])


@router.get("/jobs")
def jobs(visit: Visit, tenant: Text = None, feed: Text = None, state: State = None, after: Text = None) -> Response:
    return visit.page("jobs", page=work.jobs(*visit.asker, tenant=tenant, feed=feed, state=state, after=after))


@router.get("/jobs/{job_id}")
def job(visit: Visit, job_id: Id) -> Response:
    return visit.page("job", job=work.job(*visit.asker, job_id))


@router.get("/jobs/{job_id}/{remedy}")
def preview_remedy(visit: Visit, job_id: Id, remedy: work.Remedy, options: str = "") -> Response:
    found = work.job(*visit.asker, job_id, "jobs.operate")
    if found.state not in _STATES[remedy]:
        return go_to(f"/jobs/{job_id}")
    try:
        report, seen = _previewed(visit, found, remedy, options)
    except FieldError as fault:
        return visit.page_with(fault, "remedy", job=found, remedy=remedy, report=None, seen="")
    encoding = options_in(options).get("encoding") if report else None
    return visit.page("remedy", job=found, remedy=remedy, report=report, seen=seen, encoding=encoding)


@router.post("/jobs/{job_id}/{remedy}")
def apply_remedy(visit: Visit, job_id: Id, remedy: work.Remedy, options: Typed = "", seen: Typed = "") -> Response:
    found = work.job(*visit.asker, job_id, "jobs.operate")
    with suppress(FieldError):
        if found.state in _STATES[remedy] and seen == _previewed(visit, found, remedy, options)[1]:
            work.remedy(*visit.asker, job_id, remedy, options_in(options))
            return go_to(f"/jobs/{job_id}")
    return go_to(f"/jobs/{job_id}/{remedy}", options=options, moved=1)


def _previewed(visit: Visit, job: JobInfo, remedy: work.Remedy, options: str) -> tuple[ReplayReport | None, str]:
    if remedy == "give-up":
        return None, seal(remedy, job.job)
    try:
        report = work.preview(*visit.asker, job.job, options_in(options), force=remedy == "force")
    except UsageError as error:
        raise FieldError("options", error) from None
    return report, seal(remedy, job.state, options_in(options), effects([report]))


@router.get("/deliveries")
def delivery_list(
    visit: Visit, tenant: Text = None, feed: Text = None, state: DeliveryState = None, after: Text = None
) -> Response:
    page = deliveries.deliveries(*visit.asker, tenant=tenant, feed=feed, state=state, after=after)
    return visit.page("deliveries", page=page)


@router.get("/deliveries/{delivery_id}")
def delivery(visit: Visit, delivery_id: Id) -> Response:
    found = deliveries.delivery(*visit.asker, delivery_id)
    return visit.page("delivery", delivery=found, jobs=[work.job(*visit.asker, id_) for id_ in found.jobs[-10:]])


@router.get("/deliveries/{delivery_id}/raw")
def download(visit: Visit, delivery_id: Id) -> Response:
    name, chunks = deliveries.content(*visit.asker, delivery_id)
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return StreamingResponse(
        chunks, headers={"Content-Disposition": disposition}, media_type="application/octet-stream"
    )
