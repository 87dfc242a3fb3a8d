"""Skips by reason and column, and each with its row."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from intakt.api.remote import datasets, skips
from intakt.api.remote.paging import PAGE, Page, mark, place_at
from intakt.api.types import SKIPS_SUFFIX
from intakt.server.console.rendering import NONE_IF_BLANK, Text, Visit
from intakt.server.shapes import Number

router = APIRouter(include_in_schema=False)


async def _wanted(
    tenant: Text = None,
    feed: Text = None,
    delivery: Annotated[Number | None, NONE_IF_BLANK] = None,
    dataset: Text = None,
    reason: Text = None,
    column: Text = None,
) -> skips.Filter:
    return skips.Filter(tenant=tenant, feed=feed, delivery=delivery, dataset=dataset, reason=reason, column=column)


Wanted = Annotated[skips.Filter, Depends(_wanted)]


@router.get("/skips")
def groups(visit: Visit, wanted: Wanted, after: Text = None) -> Response:
    found, start = skips.totals(*visit.asker, wanted), max(place_at(after, int) or 0, 0)
    page = Page(found[start : start + PAGE], mark(start + PAGE) if found[start + PAGE :] else None)
    listed = datasets.datasets(*visit.asker, wanted.tenant)
    of_steps = [each for each in listed if each.dataset.endswith(SKIPS_SUFFIX) and each.records]
    return visit.page("skips", page=page, of_steps=[] if wanted.feed or wanted.delivery else of_steps)


@router.get("/skips/each")
def each_skip(visit: Visit, wanted: Wanted, after: Text = None) -> Response:
    return visit.page("skip_list", page=skips.skips(*visit.asker, wanted, after))
