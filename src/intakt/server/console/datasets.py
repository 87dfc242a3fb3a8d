"""Datasets: their columns and writes, their records at any write, and differences."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from intakt.api.remote import datasets, revisions
from intakt.api.remote.paging import PAGE, page_of, place_at
from intakt.api.schemas import schema_of
from intakt.api.types import Table
from intakt.server.console import maps, words
from intakt.server.console.rendering import NONE_IF_BLANK, Text, Visit, address

router = APIRouter(include_in_schema=False)
SHAPES = 2000
Write = Annotated[Annotated[int, Query(ge=0, lt=2**63)] | None, NONE_IF_BLANK]


def record_address(table: Table) -> Callable[..., str]:
    spelling = {name: words.as_json for name, type_ in table.dataset.types.items() if type_ == "jsonb"}

    def of(record: Mapping[str, Any], page: str = "record", **more: Any) -> str:
        key = [spelling.get(name, words.value)(record[name]) for name in table.identity]
        return address(f"/datasets/{table.name}/{page}", key=key, **more)

    return of


@router.get("/datasets")
def dataset_list(visit: Visit, tenant: Text = None, search: Text = None, after: Text = None) -> Response:
    start, found = place_at(after, str) or "", sorted(datasets.datasets(*visit.asker, tenant), key=_name)
    chosen = [each for each in found if each.dataset > start and (search or "").lower() in each.dataset]
    return visit.page("datasets", page=page_of(chosen[: PAGE + 1], PAGE, _name))


@router.get("/datasets/{name}")
def dataset(visit: Visit, name: str, tenant: Text = None, after: Text = None) -> Response:
    info, table = datasets.table_of(*visit.asker, name, tenant)
    return visit.page(
        "dataset",
        **_about(table),
        schema=schema_of(table, info.records),
        sizes=revisions.sizes(*visit.asker, name, tenant),
        page=revisions.writes(*visit.asker, name, tenant, after),
    )


@router.get("/datasets/{name}/records")
@router.get("/datasets/{name}/map")
def records(
    visit: Visit,
    name: str,
    at: Text = None,
    tenant: Text = None,
    column: Text = None,
    value: Text = None,
    colour: Text = None,
    after: Text = None,
) -> Response:
    _, table = datasets.table_of(*visit.asker, name, tenant)
    is_map = visit.request.url.path.endswith("/map")
    where = {column: value} if column and value is not None else {}
    where |= {"_retired": "false"} if is_map and table.retires else {}
    limit = SHAPES if is_map else PAGE
    page = datasets.records(*visit.asker, name, at=at, tenant=tenant, where=where, after=after, limit=limit)
    facts = {**_about(table), "page": page, "around": revisions.neighbours(*visit.asker, name, tenant, page.write)}
    if not is_map:
        return visit.page("records", **facts)
    colour = colour if colour in table.dataset.types else maps.colour_column(table)
    return visit.page("map", **facts, colour=colour, drawing=maps.drawing(table, page.items, colour))


@router.get("/datasets/{name}/changes")
def changes(
    visit: Visit, name: str, start: Write = None, end: Write = None, tenant: Text = None, after: Text = None
) -> Response:
    """By default, what the last write changed."""
    info, table = datasets.table_of(*visit.asker, name, tenant)
    end = (info.write or 0) if end is None else end
    if start is None:
        start = max((revisions.neighbours(*visit.asker, name, tenant, end).standing or 0) - 1, 0)
    page = revisions.differences(*visit.asker, name, tenant, start, end, after)
    return visit.page("changes", **_about(table), start=start, end=end, page=page)


def _about(table: Table) -> dict[str, Any]:
    return {"table": table, "has_geometry": maps.has_geometry(table), "record_address": record_address(table)}


def _name(info: datasets.DatasetInfo) -> str:
    return info.dataset
