"""Re-parsing and withdrawing, each after a preview."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from intakt.api.amendments import ReplayError, ReplayReport
from intakt.api.remote import mending
from intakt.api.types import Selection
from intakt.errors import UsageError
from intakt.server.console.rendering import NONE_IF_BLANK, Text, Visit, go_to
from intakt.server.shapes import Number

router = APIRouter(include_in_schema=False)
Action = Literal["reparse", "withdraw"]
Day = Annotated[Annotated[date, Field(lt=date.max, gt=date.min)] | None, NONE_IF_BLANK]


class Asked(BaseModel):
    tenant: str
    delivery: Annotated[Number | None, NONE_IF_BLANK] = None
    run: Annotated[Number | None, NONE_IF_BLANK] = None
    feed: Text = None
    first_day: Day = None
    last_day: Day = None
    options: str = ""
    preview: bool = False


@router.get("/mend/{action}")
def preview(visit: Visit, action: Action, asked: Annotated[Asked, Query()]) -> Response:
    """A re-parse first asks for its options, since working it out may take long."""
    visit.person.require("jobs.operate", asked.tenant)
    is_ready = asked.preview or action == "withdraw"
    reports = _carried_out(visit, action, asked, dry_run=True) if is_ready else None
    return visit.page("mend", action=action, asked=asked, reports=reports)


@router.post("/mend/{action}")
def apply(visit: Visit, action: Action, asked: Annotated[Asked, Query()]) -> Response:
    jobs = [report.job for report in _carried_out(visit, action, asked, dry_run=False) if report.job]
    return go_to(f"/jobs/{jobs[0]}") if len(jobs) == 1 else go_to("/jobs", tenant=asked.tenant, feed=asked.feed)


def _carried_out(visit: Visit, action: Action, asked: Asked, *, dry_run: bool) -> list[ReplayReport]:
    selection = Selection(
        tenant=asked.tenant,
        delivery=[asked.delivery] if asked.delivery else None,
        run=asked.run,
        feed=asked.feed,
        since=datetime.combine(asked.first_day, time(), UTC) if asked.first_day else None,
        until=datetime.combine(asked.last_day + timedelta(1), time(), UTC) if asked.last_day else None,
    )
    try:
        if action == "withdraw":
            return mending.withdraw(*visit.asker, selection, dry_run=dry_run)
        return mending.reparse(*visit.asker, selection, options_in(asked.options), dry_run=dry_run)
    except ReplayError as error:
        if not dry_run:
            raise
        return [mending.as_seen_by(visit.person, report) for report in error.reports]


def options_in(written: str) -> dict[str, str]:
    lines = [line.partition("=") for line in written.splitlines() if line.strip()]
    for line, _, _ in (line for line in lines if not line[1]):
        raise UsageError(f"{line!r} is no option. Write one a line, like date_order=dmy.")
    return {name.strip().removeprefix("--"): value.strip() for name, _, value in lines}
