"""From a record or a skip to the row of the raw file."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from intakt.access.refusals import NotFoundError
from intakt.api.provenance import revisions_behind
from intakt.api.remote import datasets, deliveries, revisions
from intakt.api.remote.paging import PAGE
from intakt.api.types import Revision, Table, is_own
from intakt.server.console import words
from intakt.server.console.datasets import Write, record_address
from intakt.server.console.marking import marked
from intakt.server.console.rendering import Text, Visit
from intakt.server.shapes import Id

router = APIRouter(include_in_schema=False)
Key = Annotated[list[str], Query()]


@router.get("/datasets/{name}/record")
def record(visit: Visit, name: str, key: Key, at: Write = None) -> Response:
    table, every = _history(visit, name, key, at)
    source = deliveries.delivery(*visit.asker, every[-1].delivery) if every[-1].delivery else None
    return visit.page(
        "record",
        table=table,
        record_address=record_address(table),
        revisions=list(zip([None, *every], every, strict=False))[: -PAGE - 1 : -1],
        source=source,
        is_entry=source and is_own(source.feed),
    )


@router.get("/datasets/{name}/origin")
def origin(visit: Visit, name: str, key: Key, column: str, at: Write = None) -> Response:
    """The row that first gave the column the value which it has."""
    table, every = _history(visit, name, key, at)
    column = table.dataset.column_named(column)
    (revision,) = revisions_behind(every, column, every[-1].write)
    stored = (revision.values or {}).get(column)
    value = None if stored is None else words.value(stored)
    facts = {"table": table, "column": column, "value": value, "revision": revision}
    facts |= {"record": record_address(table)(revision.key)}
    if revision.delivery is None or revision.position is None:
        return visit.page("origin", **facts, row=None)
    sources = table.dataset.declared(column).sources
    field = next(iter(sources), next(each.source for each in table.dataset.columns if each.name == column) or column)
    return visit.page("origin", **facts, **_row(visit, revision.delivery, revision.position, field, value))


@router.get("/deliveries/{delivery_id}/rows/{position}")
def skipped_row(
    visit: Visit,
    delivery_id: Id,
    position: Annotated[int, Path(ge=0, lt=2**63)],
    field: Text = None,
    text: Text = None,
    reason: Text = None,
) -> Response:
    return visit.page("skipped_row", field=field, reason=reason, **_row(visit, delivery_id, position, field, text))


def _history(visit: Visit, name: str, key: list[str], at: int | None) -> tuple[Table, list[Revision]]:
    _, table = datasets.table_of(*visit.asker, name, None)
    _, every = revisions.history(*visit.asker, name, dict(zip(table.identity, key, strict=False)))
    if not (found := [each for each in every if at is None or each.write <= at]):
        raise NotFoundError(f"such record at write {at}")
    return table, found


def _row(visit: Visit, delivery: int, position: int, field: str | None, value: str | None) -> dict[str, object]:
    row = deliveries.raw_row(*visit.asker, delivery, position)
    return {"delivery": deliveries.delivery(*visit.asker, delivery), "row": row, "parts": marked(row, field, value)}
