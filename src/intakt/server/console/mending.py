"""Re-parsing and withdrawing, each after a preview."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Response
from pydantic import AwareDatetime, BaseModel

from intakt.access.refusals import ForbiddenError, NotFoundError
from intakt.api.amendments import ReplayError, ReplayReport
from intakt.api.remote import mending
from intakt.api.types import Selection
from intakt.errors import IntaktError, UnavailableError, UnexpectedError, UsageError
from intakt.server.console.forms import FieldError, effects, options_in, seal
from intakt.server.console.rendering import NONE_IF_BLANK, Text, Visit, go_to
from intakt.server.shapes import Number

router = APIRouter(include_in_schema=False)
Action = Literal["reparse", "withdraw"]


class Asked(BaseModel):
    tenant: str
    delivery: Annotated[Number | None, NONE_IF_BLANK] = None
    run: Annotated[Number | None, NONE_IF_BLANK] = None
    feed: Text = None
    first_day: str = ""
    last_day: str = ""
    options: str = ""
    preview: bool = False
    moved: bool = False
    as_of: AwareDatetime | None = None
    """When the preview was made. Files that have come since are left out."""
    seen: str = ""

    @property
    def fields(self) -> dict[str, object]:
        return self.model_dump(exclude={"preview", "moved", "as_of", "seen"}) | {
            "options": self.options.replace("\r", "")
        }


@router.get("/mend/{action}")
def preview(visit: Visit, action: Action, asked: Annotated[Asked, Query()]) -> Response:
    """A re-parse first asks for its options, since working it out may take long."""
    visit.person.require("jobs.operate", asked.tenant)
    asked.as_of = mending.now(visit.server)
    facts: dict[str, object] = {"action": action, "asked": asked, "reports": None}
    if not (asked.preview or action == "withdraw"):
        return visit.page("mend", **facts)
    try:
        reports = _carried_out(visit, action, asked, dry_run=True)
    except FieldError as fault:
        return visit.page_with(fault, "mend", **facts)
    names = mending.file_names(visit.server, reports)
    facts["encoding"] = options_in(asked.options).get("encoding") if action == "reparse" else None
    return visit.page(
        "mend", **facts | {"reports": reports, "names": names, "seen": seal(asked.fields, effects(reports))}
    )


@router.post("/mend/{action}")
def apply(visit: Visit, action: Action, asked: Annotated[Asked, Form()]) -> Response:
    try:
        has_moved = asked.seen != seal(asked.fields, effects(_carried_out(visit, action, asked, dry_run=True)))
    except FieldError:
        has_moved = True
    if has_moved:
        return go_to(f"/mend/{action}", **asked.fields, preview=1, moved=1)
    jobs = [report.job for report in _carried_out(visit, action, asked, dry_run=False) if report.job]
    return go_to(f"/jobs/{jobs[0]}") if len(jobs) == 1 else go_to("/jobs", tenant=asked.tenant, feed=asked.feed)


def _carried_out(visit: Visit, action: Action, asked: Asked, *, dry_run: bool) -> list[ReplayReport]:
    since, last = _day("first_day", asked.first_day), _day("last_day", asked.last_day)
    if since and last and last < since:
        raise FieldError("last_day", "the last day lies before the first.")
    ends = [end for end in (last and last + timedelta(1), asked.feed and asked.as_of) if isinstance(end, datetime)]
    delivery = [asked.delivery] if asked.delivery else None
    selection = Selection(
        tenant=asked.tenant,
        delivery=delivery,
        run=asked.run,
        feed=asked.feed,
        since=since,
        until=min(ends, default=None),
    )
    try:
        if action == "withdraw":
            return mending.withdraw(*visit.asker, selection, dry_run=dry_run)
        return mending.reparse(*visit.asker, selection, options_in(asked.options), dry_run=dry_run)
    except ReplayError as error:
        if not dry_run:
            raise
        return [mending.as_seen_by(visit.person, report) for report in error.reports]
    except (ForbiddenError, NotFoundError, UnavailableError, UnexpectedError):
        raise
    except IntaktError as error:
        is_about_options = isinstance(error, UsageError) and asked.options.strip()
        raise FieldError("options" if is_about_options else "first_day" * bool(since), error) from None


def _day(field: str, written: str) -> datetime | None:
    try:
        day = date.fromisoformat(written) if written else None
    except ValueError:
        day = date.min
    if day and not 1900 < day.year < 9999:
        raise FieldError(field, f"{written!r} is no day. Write it like 2025-12-03.")
    return datetime.combine(day, time(), UTC) if day else None
