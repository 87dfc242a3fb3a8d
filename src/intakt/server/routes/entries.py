"""An organisation's own entries and uploads. Each needs `animal_records.edit_own`."""

import json
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from intakt.api.remote import entries
from intakt.api.remote.paging import PAGE, Page
from intakt.limits import MIB
from intakt.server.context import Server
from intakt.server.guards import SignedIn
from intakt.server.limits import takes_up_to
from intakt.server.shapes import Id, Limit, exactly

router = APIRouter(prefix="/v1/tenants/{tenant}", tags=["entries"])
UPLOAD_BYTES = 16 * MIB
_FILE = {"requestBody": {"required": True, "content": {"application/octet-stream": {"schema": {"type": "string"}}}}}


class Entries(BaseModel):
    model_config = ConfigDict(extra="forbid")
    pack: str = "dairy"
    entries: list[dict[str, str | float | bool | None]] = Field(min_length=1)


class NewEntries(Entries):
    options: dict[str, str] = {}


async def _exact_entries(request: Request) -> Callable[[], entries.Typed]:
    """To be called once the body is known to be valid. The validated one has its numbers as floats."""
    body = await request.body()
    return lambda: json.loads(body, parse_float=Decimal)["entries"]


Exact = Annotated[Callable[[], entries.Typed], Depends(_exact_entries)]


@router.post("/entries", response_model=dict[str, Any])
def enter(tenant: str, given: NewEntries, exact: Exact, person: SignedIn, server: Server) -> Response:
    """Add entries, or replace those with the same `id`. If one cannot be taken, none is."""
    return exactly(entries.enter(server, person, tenant, given.pack, exact(), given.options))


@router.post("/entries/cancellations", response_model=dict[str, Any])
def cancel_entries(tenant: str, given: Entries, exact: Exact, person: SignedIn, server: Server) -> Response:
    """Each entry needs only its `id`."""
    return exactly(entries.cancel(server, person, tenant, given.pack, exact()))


async def _content(tenant: str, request: Request, person: SignedIn) -> bytes:
    person.require("animal_records.edit_own", tenant)  # before any of it is read
    return await request.body()


@router.post("/uploads", response_model=dict[str, Any], openapi_extra=_FILE)
@takes_up_to(UPLOAD_BYTES)
def upload(
    tenant: str,
    content: Annotated[bytes, Depends(_content)],
    name: Annotated[str, Query(min_length=1, max_length=255, description="its suffix selects the format")],
    person: SignedIn,
    server: Server,
    pack: str = "dairy",
    option: Annotated[tuple[str, ...], Query(description="NAME=VALUE, as for `intakt load`")] = (),
) -> Response:
    """The body is a file of entries, of up to 16 MiB. What cannot be taken is a skip."""
    options = {key: value for key, _, value in (each.partition("=") for each in option)}
    return exactly(entries.enter(server, person, tenant, pack, content, options, name))


@router.get("/uploads")
def list_uploads(
    tenant: str, person: SignedIn, server: Server, after: str | None = None, limit: Limit = PAGE
) -> Page[entries.Upload]:
    return entries.uploads(server, person, tenant, after, limit)


@router.delete("/uploads/{delivery_id}", response_model=dict[str, Any])
def delete_upload(tenant: str, delivery_id: Id, person: SignedIn, server: Server) -> Response:
    """Cancels its records. Its bytes stay in the archive."""
    return exactly(entries.delete_upload(server, person, tenant, delivery_id))
