"""Reading datasets, and what did not get into them."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from intakt.api.remote import datasets, skips
from intakt.api.remote.paging import PAGE, Page
from intakt.api.schemas import Schema
from intakt.server.context import Server
from intakt.server.guards import SignedIn
from intakt.server.shapes import Limit, exactly

router = APIRouter(prefix="/v1", tags=["datasets"])
Wanted = Annotated[skips.Filter, Depends()]


@router.get("/datasets")
def list_datasets(person: SignedIn, server: Server, tenant: str | None = None) -> list[datasets.DatasetInfo]:
    """Those written by a tenant on which the caller holds `records.read`."""
    return datasets.datasets(server, person, tenant)


@router.get("/datasets/{dataset}")
def get_dataset(dataset: str, person: SignedIn, server: Server) -> Schema:
    return datasets.schema(server, person, dataset)


@router.get("/datasets/{dataset}/records", response_model=datasets.Records)
def list_records(
    dataset: str,
    person: SignedIn,
    server: Server,
    at: Annotated[str | None, Query(description="a write's number, or a time; by default the latest")] = None,
    tenant: str | None = None,
    where: Annotated[tuple[str, ...], Query(description="COLUMN=VALUE; each must hold")] = (),
    after: str | None = None,
    limit: Limit = PAGE,
) -> Response:
    """In the order of their keys. Numbers have every digit, so read them as decimals."""
    equal = {column: value for column, _, value in (each.partition("=") for each in where)}
    found = datasets.records(server, person, dataset, at=at, tenant=tenant, where=equal, after=after, limit=limit)
    return exactly(found)


@router.get("/skips")
def list_skips(
    wanted: Wanted, person: SignedIn, server: Server, after: str | None = None, limit: Limit = PAGE
) -> Page[skips.TenantsSkip]:
    """Those of the latest delivery first. A step's own are the dataset whose name ends in `_skips`."""
    return skips.skips(server, person, wanted, after, limit)


@router.get("/skips/totals")
def total_skips(wanted: Wanted, person: SignedIn, server: Server) -> list[skips.SkipGroup]:
    return skips.totals(server, person, wanted)
