"""An organisation's own entries and uploads."""

from itertools import islice
from typing import Annotated
from uuid import uuid4

from fastapi import APIRouter, Depends, Form, Request, Response, UploadFile

from intakt.access.refusals import NotFoundError
from intakt.api.remote import entries
from intakt.api.remote.paging import PAGE, Page, mark, place_at
from intakt.errors import InputError, UsageError
from intakt.server.console.rendering import Text, Visit, go_to
from intakt.server.context import Syncs
from intakt.server.limits import takes_up_to
from intakt.server.routes.entries import UPLOAD_BYTES
from intakt.server.shapes import Id
from intakt.sync import feeds

router = APIRouter(include_in_schema=False)


async def _filled(request: Request) -> dict[str, str]:
    form = await request.form()
    return {name: value.strip() for name, value in form.items() if isinstance(value, str) and value.strip()}


async def _pack(pack: Text = None) -> str:
    return pack or next(iter(entries.packs()), "")


Filled = Annotated[dict[str, str], Depends(_filled)]
Pack = Annotated[str, Depends(_pack)]


@router.get("/entries")
def entry_list(visit: Visit, tenant: str, pack: Pack, search: Text = None, after: Text = None) -> Response:
    start, wanted = min(max(place_at(after, int) or 0, 0), 2**31), (search or "").casefold()
    standing = entries.standing(*visit.asker, tenant, pack)
    chosen = (each for each in standing if wanted in " ".join(each.fields.values()).casefold())
    found = list(islice(chosen, start, start + PAGE + 1))
    return visit.page("entries", tenant=tenant, page=Page(found[:PAGE], mark(start + PAGE) if found[PAGE:] else None))


@router.get("/entry")
def entry_form(visit: Visit, syncs: Syncs, tenant: str, pack: Pack, id: Text = None, source: Text = None) -> Response:
    if id is None:
        return _form(visit, tenant, pack, {"timezone": _timezone(visit, syncs, tenant)})
    for each in entries.standing(*visit.asker, tenant, pack):
        if (each.fields.get("id"), each.fields.get("source")) == (id, source):
            return _form(visit, tenant, pack, each.fields | {"timezone": each.timezone or ""})
    raise NotFoundError(f"entry {id}")


@router.post("/entry")
def save_entry(visit: Visit, tenant: str, pack: Pack, filled: Filled) -> Response:
    fields = {name: value for name, value in filled.items() if name != "timezone"}
    options = {name: value for name, value in filled.items() if name == "timezone"}
    try:
        entries.enter(*visit.asker, tenant, pack, [fields], options)
    except (InputError, UsageError) as error:
        response = _form(visit, tenant, pack, filled, str(error))
        response.status_code = 422
        return response
    return go_to("/entries", tenant=tenant, pack=visit.request.query_params.get("pack"))


@router.post("/entry/cancel")
def cancel_entry(visit: Visit, tenant: str, pack: Pack, filled: Filled) -> Response:
    entries.cancel(*visit.asker, tenant, pack, [{name: filled[name] for name in filled.keys() & {"id", "source"}}])
    return go_to("/entries", tenant=tenant, pack=visit.request.query_params.get("pack"))


@router.get("/uploads")
def upload_list(visit: Visit, syncs: Syncs, tenant: str, pack: Pack, after: Text = None) -> Response:
    page = entries.uploads(*visit.asker, tenant, after)
    return visit.page(
        "uploads", tenant=tenant, page=page, fields=entries.form(pack), timezone=_timezone(visit, syncs, tenant)
    )


@router.post("/uploads")
@takes_up_to(UPLOAD_BYTES)
def upload_file(
    visit: Visit, tenant: str, pack: Pack, file: UploadFile, timezone: Annotated[str, Form()] = ""
) -> Response:
    options = {"timezone": timezone.strip()} if timezone.strip() else {}
    report = entries.enter(*visit.asker, tenant, pack, file.file.read(), options, (file.filename or "upload")[-255:])
    return go_to(f"/jobs/{report.job}") if report.job else go_to("/uploads", tenant=tenant, known=1)


@router.post("/uploads/{delivery_id}/delete")
def remove_upload(visit: Visit, tenant: str, delivery_id: Id) -> Response:
    entries.delete_upload(*visit.asker, tenant, delivery_id)
    return go_to("/uploads", tenant=tenant)


def _form(visit: Visit, tenant: str, pack: str, values: dict[str, str], error: str | None = None) -> Response:
    """A new entry has its id before it is sent, so sending it twice makes one."""
    visit.person.require("animal_records.edit_own", tenant)
    fields, values = entries.form(pack), {"id": uuid4().hex[:12]} | values
    unasked = sorted(values.keys() - {"timezone", *(field.name for field in fields)})
    return visit.page("entry", tenant=tenant, fields=fields, unasked=unasked, values=values, error=error)


def _timezone(visit: Visit, syncs: Syncs, tenant: str) -> str:
    zones = (feed.options.get("timezone") for feed in feeds.list_feeds(syncs, visit.person, tenant))
    return next(filter(None, zones), "")
