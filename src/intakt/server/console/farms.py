"""An organisation's farms, and each feed with its schedule."""

import re
from collections import defaultdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel, Field

from intakt.api.remote import entries, mending, work
from intakt.api.remote.activity import activity
from intakt.api.remote.paging import PAGE, page_of, place_at
from intakt.api.remote.replicas import replica
from intakt.api.types import STEPS_FEED, is_own
from intakt.cron import Schedule
from intakt.errors import UsageError
from intakt.server.console.forms import FieldError, effects, seal
from intakt.server.console.overview import STOPPED
from intakt.server.console.rendering import Text, Visit, go_to
from intakt.server.console.words import daily_time
from intakt.server.context import Syncs
from intakt.server.shapes import Id
from intakt.sync import feeds, gaps, health, setup
from intakt.sync.feeds import FeedInfo

router = APIRouter(include_in_schema=False)
RUNS = 10


class TypedSchedule(BaseModel):
    timezone: str = ""
    time: str = ""
    cron: Annotated[str, Field(max_length=200)] = ""


@router.get("/farms")
def farms(visit: Visit, syncs: Syncs, search: Text = None, show: Text = None, after: Text = None) -> Response:
    integrations, missing = defaultdict(list), defaultdict(list)
    for feed in _integrations(feeds.list_feeds(syncs, visit.person)):
        integrations[feed.tenant].append(feed)
    for gap in gaps.list_gaps(syncs, visit.person):
        missing[gap.tenant].append(gap)
    start = place_at(after, str) or ""
    names = [
        name
        for name in sorted(tenant.name for tenant in visit.person.tenants())
        if name > start
        and (search or "").casefold() in name.casefold()
        and (show != "trouble" or missing[name] or any(each.state in health.TROUBLED for each in integrations[name]))
    ]
    return visit.page("farms", page=page_of(names[: PAGE + 1], PAGE, str), integrations=integrations, gaps=missing)


@router.get("/farm")
def farm(visit: Visit, syncs: Syncs, tenant: str) -> Response:
    return visit.page(
        "farm",
        tenant=tenant,
        feeds=_integrations(feeds.list_feeds(syncs, visit.person, tenant)),
        gaps=gaps.list_gaps(syncs, visit.person, tenant),
        runs=work.runs(*visit.asker, tenant=tenant, limit=RUNS).items,
        takes_entries=bool(entries.packs()) and visit.person.may("animal_records.edit_own", tenant),
    )


@router.get("/feeds/{feed_id}")
def feed(visit: Visit, syncs: Syncs, feed_id: Id) -> Response:
    return visit.page("feed", **_facts(visit, feeds.get_feed(syncs, visit.person, feed_id)))


@router.post("/feeds/{feed_id}/schedule")
def change_schedule(visit: Visit, syncs: Syncs, feed_id: Id, typed: Annotated[TypedSchedule, Form()]) -> Response:
    found = feeds.get_feed(syncs, visit.person, feed_id)
    try:
        schedule = _schedule(typed, found.schedule)
    except FieldError as fault:
        return visit.page_with(fault, "feed", **_facts(visit, found) | {"typed": typed})
    setup.change_feed(syncs, visit.person, feed_id, schedule=schedule)
    return go_to(f"/feeds/{feed_id}")


@router.get("/feeds/{feed_id}/correction")
def preview_correction(visit: Visit, syncs: Syncs, feed_id: Id) -> Response:
    reports = mending.settle_correction(*visit.asker, feed_id, reparses=True, dry_run=True)
    found = feeds.get_feed(syncs, visit.person, feed_id)
    names = mending.file_names(visit.server, reports)
    return visit.page(
        "correction", feed=found, reports=reports, names=names, seen=seal(found.options, effects(reports))
    )


@router.post("/feeds/{feed_id}/correction")
def settle_correction(
    visit: Visit, syncs: Syncs, feed_id: Id, seen: Annotated[str, Form()] = "", keep: Annotated[bool, Form()] = False
) -> Response:
    reports = mending.settle_correction(*visit.asker, feed_id, reparses=True, dry_run=True)
    if seen != seal(feeds.get_feed(syncs, visit.person, feed_id).options, effects(reports)):
        return go_to(f"/feeds/{feed_id}/correction", moved=1)
    mending.settle_correction(*visit.asker, feed_id, reparses=not keep, dry_run=False)
    return go_to(f"/feeds/{feed_id}")


@router.post("/feeds/{feed_id}/{action}")
def suspend_or_resume(visit: Visit, syncs: Syncs, feed_id: Id, action: Literal["pause", "resume"]) -> Response:
    setup.change_feed(syncs, visit.person, feed_id, paused=action == "pause")
    return go_to(f"/feeds/{feed_id}")


def _facts(visit: Visit, found: FeedInfo) -> dict[str, Any]:
    wanted: dict[str, Any] = {"tenant": found.tenant, "feed": found.name, "limit": RUNS}
    is_pipeline = found.name.startswith(health.PIPELINES_PREFIX)
    return {
        "feed": found,
        "typed": found.schedule and _as_typed(found.schedule),
        "activity": activity(visit.server, [found])[found.feed],
        "replica": replica(*visit.asker, found),
        "pipeline": found.name.removeprefix(health.PIPELINES_PREFIX) if is_pipeline else None,
        "runs": work.runs(*visit.asker, **wanted).items,
        "stopped": [job for state in STOPPED for job in work.jobs(*visit.asker, state=state, **wanted).items],
    }


def _as_typed(schedule: Schedule) -> TypedSchedule:
    time = daily_time(schedule)
    return TypedSchedule(timezone=schedule.timezone, time=time or "", cron="" if time else schedule.cron)


def _schedule(typed: TypedSchedule, before: Schedule | None) -> Schedule:
    """Where both a time and a cron line are filled, the one that was changed counts."""
    time, cron, shown = typed.time, typed.cron.strip(), _as_typed(before) if before else TypedSchedule()
    if time and cron:
        time, cron = "" if time == shown.time else time, "" if cron == shown.cron else cron
    daily = re.fullmatch(r"([01][0-9]|2[0-3]):([0-5][0-9])", time)
    if bool(cron) == bool(time) or (time and not daily):
        raise FieldError("time", "give either a time of day, such as 06:15, or a cron line.")
    schedule = Schedule(f"{int(daily[2])} {int(daily[1])} * * *" if daily else cron, typed.timezone.strip())
    for field, part in (("cron", Schedule(schedule.cron, "UTC")), ("timezone", schedule)):
        try:
            part.check()
        except UsageError as error:
            raise FieldError(field, error) from None
    return schedule


def _integrations(found: list[FeedInfo]) -> list[FeedInfo]:
    """Those in trouble first, since a farm's card shows only a few. Intakt's own feeds are listed only then."""
    shown = [
        each for each in found if each.state in health.TROUBLED or not (each.name == STEPS_FEED or is_own(each.name))
    ]
    return sorted(shown, key=lambda each: (each.state not in health.TROUBLED, each.state == "ok"))
