"""Pipelines: their graphs and runs."""

from typing import Annotated, Literal

from fastapi import APIRouter, Response

from intakt.access.refusals import NotFoundError
from intakt.api.remote import pipelines
from intakt.api.remote.paging import PAGE, page_of, place_at
from intakt.server.console.rendering import NONE_IF_BLANK, Text, Visit, go_to
from intakt.server.shapes import Number

router = APIRouter(include_in_schema=False)


@router.get("/pipelines")
def pipeline_list(visit: Visit, search: Text = None, after: Text = None) -> Response:
    start, found = place_at(after, str) or "", sorted(pipelines.pipelines(*visit.asker), key=lambda each: each.name)
    chosen = [each for each in found if each.name > start and (search or "").lower() in each.name.lower()]
    return visit.page("pipelines", page=page_of(chosen[: PAGE + 1], PAGE, lambda each: each.name))


@router.get("/pipelines/{name}")
def pipeline(
    visit: Visit, name: str, run: Annotated[Number | None, NONE_IF_BLANK] = None, after: Text = None
) -> Response:
    found = next((each for each in pipelines.pipelines(*visit.asker) if each.name == name), None)
    shown = pipelines.runs(*visit.asker, name, 1, run)
    if not found or (run and not shown):
        raise NotFoundError(f"run {run}")
    before = place_at(after, int)
    runs = pipelines.runs(*visit.asker, name, pipelines.MOST_RUNS)
    runs = [each for each in runs if before is None or (each.id or 0) < before]
    return visit.page(
        "pipeline",
        pipeline=found,
        run=next(iter(shown), None),
        page=page_of(runs[: PAGE + 1], PAGE, lambda each: each.id),
        may_operate=visit.person.is_staff or visit.person.may("jobs.operate", found.tenant),
        takes_triggers=pipelines.takes_manual_triggers(),
    )


@router.post("/pipelines/{name}/{action}")
def start_or_cancel(visit: Visit, name: str, action: Literal["run", "cancel"]) -> Response:
    run = pipelines.trigger(*visit.asker, name) if action == "run" else pipelines.cancel(*visit.asker, name)
    return go_to(f"/pipelines/{run.pipeline}", run=run.id)
