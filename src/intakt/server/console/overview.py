"""The first page for staff, and the way in and out for everyone."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, get_args

from fastapi import APIRouter, Depends, Response
from fastapi.responses import FileResponse

from intakt.access.refusals import NotFoundError
from intakt.api.remote import pipelines, work
from intakt.api.remote.activity import activity
from intakt.api.remote.paging import PAGE, page_of, place_at
from intakt.api.types import STEPS_FEED
from intakt.errors import IntaktError
from intakt.server.console import words
from intakt.server.console.rendering import STATIC, Text, Visit, address, go_to, rendered
from intakt.server.context import Syncs
from intakt.server.guards import PUBLIC, token_of
from intakt.server.routes.sign_in import end_session
from intakt.sync import feeds, gaps, health

if TYPE_CHECKING:
    from intakt.api.types import Status

router = APIRouter(include_in_schema=False)
SHOWN = 8
STOPPED: dict[work.State, str] = {"dead": "dead job", "held": "held delivery"}
EXPLAINS = dict.fromkeys(STOPPED.values(), ("blocked", "failing")) | {"pipeline": ("failing", "stalled")}


@dataclass(frozen=True)
class Need:
    """Something that waits for a person."""

    kind: str
    title: str
    detail: str | None
    link: str
    since: datetime | None = None
    feed: tuple[str, str] | None = None
    """Its tenant and name, if this is what troubles a feed."""


@router.get("/")
def home(visit: Visit) -> Response:
    return go_to("/overview" if visit.person.is_staff else "/farms")


@router.get("/overview")
def overview(visit: Visit, syncs: Syncs, search: Text = None, state: Text = None, after: Text = None) -> Response:
    visit.person.require_staff()
    every = [each for each in feeds.list_feeds(syncs, visit.person) if each.name != STEPS_FEED or each.state != "new"]
    start = place_at(after, tuple[str, str]) or ("", "")
    chosen = [
        each
        for each in sorted(every, key=_place)
        if _place(each) > start
        and state in (None, each.state)
        and (search or "").casefold() in f"{each.tenant} {each.name}".casefold()
    ]
    page = page_of(chosen[: PAGE + 1], PAGE, _place)
    status = visit.server.intakt.status()
    of_feeds = [*_stopped_jobs(visit), *_troubled(every, status), *_gaps(visit, syncs)]
    needs = [*_once([*of_feeds, *_batches(status), *_pipelines(visit, {need.link for need in of_feeds})])]
    return visit.page(
        "overview",
        needs=needs,
        page=page,
        total=len(every),
        states=get_args(health.State),
        activity=activity(visit.server, page.items),
    )


@router.post("/sign-out")
def leave(visit: Visit, token: Annotated[str, Depends(token_of)]) -> Response:
    facts = {"status": 401, "title": "Signed out", "detail": "", "has_provider": bool(visit.server.provider)}
    response = Response(rendered(visit.request, None, "error", **facts), media_type="text/html")
    end_session(visit.server, token, response)
    return response


@router.get("/static/{name}", dependencies=PUBLIC)
def static_file(name: str) -> Response:
    for file in (file for file in STATIC.iterdir() if file.name == name):
        # Its address changes with its content.
        return FileResponse(file, headers={"Cache-Control": "max-age=31536000, immutable"})
    raise NotFoundError(f"file {name}")


def _place(feed: feeds.FeedInfo) -> tuple[str, str]:
    return feed.tenant, feed.name


def _stopped_jobs(visit: Visit) -> Iterator[Need]:
    for state, kind in STOPPED.items():
        page = work.jobs(*visit.asker, state=state, limit=SHOWN)
        for job in page.items:
            behind = f", with {words.several(job.holds_up, 'job')} waiting behind it" * bool(job.holds_up)
            title = f"Job {job.job} of {job.feed} at {job.tenant}{behind}"
            yield Need(kind, title, job.error, f"/jobs/{job.job}", job.created_at, (job.tenant, job.feed))
        if page.next:
            yield Need(kind, f"More {state} jobs", None, address("/jobs", state=state))


def _gaps(visit: Visit, syncs: Syncs) -> Iterator[Need]:
    found = gaps.list_gaps(syncs, visit.person)
    for gap in found[:SHOWN]:
        link = f"/feeds/{gap.feed}" if gap.feed else address("/farm", tenant=gap.tenant)
        yield Need("gap", f"{gap.software} at {gap.tenant}", gap.detail, link, gap.since)
    if found[SHOWN:]:
        yield Need("gap", words.several(len(found) - SHOWN, "more gap"), None, address("/farms", show="trouble"))


def _once(needs: list[Need]) -> Iterator[Need]:
    """A feed's state is left out where a job or a pipeline's run that is listed explains it."""
    explained = {(need.feed, state) for need in needs if need.feed for state in EXPLAINS.get(need.kind, ())}
    return (need for need in needs if (need.feed, need.kind) not in explained)


def _troubled(every: list[feeds.FeedInfo], status: "Status") -> Iterator[Need]:
    """Staff see a source's own error. A silent sync is listed as a gap."""
    unhealthy = {(each.tenant, each.feed): each for each in status.feeds if not each.healthy}
    causes = {place: " ".join([each.cause or "", *each.problems]).strip() for place, each in unhealthy.items()}
    for state in health.TROUBLED:
        found = [each for each in every if each.state == state and not (state == "silent" and each.schedule)]
        for feed in found[:SHOWN]:
            place, title = _place(feed), f"{feed.name} at {feed.tenant}"
            yield Need(state, title, causes.get(place) or feed.detail, f"/feeds/{feed.feed}", feed.last_run_at, place)
        if found[SHOWN:]:
            yield Need(state, words.several(len(found) - SHOWN, "more feed"), None, address("/overview", state=state))
    listed = {_place(each) for each in every if each.state in health.TROUBLED}
    for tenant, name in sorted(causes.keys() - listed)[:SHOWN]:  # in intakt.yaml, and never run
        yield Need("silent", f"{name} at {tenant}", causes[tenant, name], address("/runs", tenant=tenant, feed=name))


def _batches(status: "Status") -> Iterator[Need]:
    for batch in [each for each in status.batches if not each.healthy][:SHOWN]:
        yield Need("stalled batch", batch.dataset, batch.cause, f"/datasets/{batch.dataset}")


def _pipelines(visit: Visit, listed: set[str]) -> Iterator[Need]:
    try:
        found = pipelines.pipelines(*visit.asker)
    except IntaktError as error:
        yield Need("pipeline", "The pipelines cannot be read", str(error), "/pipelines")
        return
    for broken in (each for each in found if each.fault):
        yield Need("pipeline", f"{broken.name} cannot run", broken.fault, f"/pipelines/{broken.name}")
    for run in (each.last_run for each in found):
        if run and run.state in ("stalled", "failed", "held", "interrupted") and f"/jobs/{run.job}" not in listed:
            title = f"The last run of {run.pipeline}: {run.state}"
            feed = run.tenant, health.PIPELINES_PREFIX + run.pipeline
            yield Need("pipeline", title, run.trouble, f"/pipelines/{run.pipeline}", run.started_at, feed)
