"""An organisation's own entries."""

import re
from itertools import islice
from typing import Annotated
from uuid import uuid4

from fastapi import APIRouter, Depends, Request, Response

from intakt.access.refusals import NotFoundError
from intakt.api.remote import entries
from intakt.api.remote.paging import PAGE, Page, mark, place_at
from intakt.errors import InputError, UsageError
from intakt.server.console.forms import FieldError, seal
from intakt.server.console.rendering import Text, Visit, go_to
from intakt.server.context import Syncs
from intakt.sync import feeds

router = APIRouter(include_in_schema=False)
RECENT = 200
UPLOAD_QUESTIONS = {
    "encoding": (
        "--encoding|an encoding",
        "its text cannot be read. Choose its encoding: Excel on Windows mostly saves in cp1252.",
    ),
    "date_order": ("--date-order", "its dates could be read in two ways. Say what comes first."),
    "decimal": ("--decimal", "its numbers could be read in two ways. Say which is the decimal mark."),
    "same_ids": ("same_ids", "it has the ids of earlier entries. Say whether it corrects those or adds to them."),
    "timezone": (
        "--timezone|option timezone|no time zone|not a time zone",
        "that is no time zone. Write it like Europe/Rome.",
    ),
}
"""By option: what shows in an error that it is needed, and the question in the page's words."""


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
        return _form(visit, tenant, pack, {"timezone": farm_timezone(visit, syncs, tenant), "seen": uuid4().hex})
    if found := _standing(visit, tenant, pack, id, source):
        return _form(visit, tenant, pack, _as_form(found))
    raise NotFoundError(f"entry {id}")


@router.post("/entry")
def save_entry(visit: Visit, tenant: str, pack: Pack, filled: Filled) -> Response:
    fields = {name: value for name, value in filled.items() if name not in ("timezone", "seen")}
    options = {name: value for name, value in filled.items() if name == "timezone"}
    if "id" in fields:
        if stale := _if_stale(visit, tenant, pack, filled):
            return stale
    else:  # the same form with the same values is one entry, and with others another
        fields["id"] = seal(filled)[:12]
        recent = islice(entries.standing(*visit.asker, tenant, pack, cancelled_too=True), RECENT)
        if any(each.fields.get("id") == fields["id"] for each in recent):
            return _to_list(visit, tenant)
    try:
        entries.enter(*visit.asker, tenant, pack, [fields], options)
    except (InputError, UsageError) as error:
        return _form(visit, tenant, pack, filled, _fault(str(error), pack, fields))
    return _to_list(visit, tenant)


@router.post("/entry/cancel")
def cancel_entry(visit: Visit, tenant: str, pack: Pack, filled: Filled) -> Response:
    if stale := _if_stale(visit, tenant, pack, filled):
        return stale
    entries.cancel(*visit.asker, tenant, pack, [{name: filled[name] for name in filled.keys() & {"id", "source"}}])
    return _to_list(visit, tenant)


def _form(visit: Visit, tenant: str, pack: str, values: dict[str, str], fault: FieldError | None = None) -> Response:
    visit.person.require("animal_records.edit_own", tenant)
    fields = entries.form(pack)
    unasked = sorted(values.keys() - {"timezone", *(field.name for field in fields)})
    facts = {"tenant": tenant, "fields": fields, "unasked": unasked, "values": values}
    facts["suggestions"] = entries.catalogue(pack).suggestions()
    return visit.page_with(fault, "entry", **facts) if fault else visit.page("entry", **facts)


def _standing(visit: Visit, tenant: str, pack: str, id_: str | None, source: str | None) -> entries.Entry | None:
    every = entries.standing(*visit.asker, tenant, pack)
    return next((each for each in every if (each.fields.get("id"), each.fields.get("source")) == (id_, source)), None)


def _as_form(entry: entries.Entry) -> dict[str, str]:
    return entry.fields | {"timezone": entry.timezone or "", "seen": seal(entry.fields, entry.entered_at)}


def _if_stale(visit: Visit, tenant: str, pack: str, filled: dict[str, str]) -> Response | None:
    """The form again, if its entry has been changed or cancelled since it was opened."""
    if not (found := _standing(visit, tenant, pack, filled.get("id"), filled.get("source"))):
        said = "this entry was cancelled after the page was opened, so nothing was done. Saving makes a new one."
        anew = {name: value for name, value in filled.items() if name != "id"} | {"seen": uuid4().hex}
        return _form(visit, tenant, pack, anew, FieldError("", said))
    if filled.get("seen") != _as_form(found)["seen"]:
        said = "this entry was changed after the page was opened, so nothing was done. This is how it stands now."
        return _form(visit, tenant, pack, _as_form(found), FieldError("", said))
    return None


def _fault(message: str, pack: str, entry: dict[str, str]) -> FieldError:
    if re.search(UPLOAD_QUESTIONS["timezone"][0], message):
        return FieldError("timezone", UPLOAD_QUESTIONS["timezone"][1])
    if re.search(UPLOAD_QUESTIONS["date_order"][0], message):
        return FieldError("time", "that day could be read in two ways. Write it like 2025-05-20.")
    if re.search(UPLOAD_QUESTIONS["decimal"][0], message):
        return FieldError("value", "that number could be read in two ways. Write it like 1200 or 1.2.")
    if not (found := re.search(r"entry 1: ([a-z ]+) \((\w+)", message)):
        return FieldError("", message)
    given = f": {entry[found[2]]!r}" if found[2] in entry else ""
    return FieldError(found[2], f"{found[1]}{given}. {entries.catalogue(pack).advice(found[2], entry)}")


def _to_list(visit: Visit, tenant: str) -> Response:
    return go_to("/entries", tenant=tenant, pack=visit.request.query_params.get("pack"))


def farm_timezone(visit: Visit, syncs: Syncs, tenant: str) -> str:
    zones = (feed.options.get("timezone") for feed in feeds.list_feeds(syncs, visit.person, tenant))
    return next(filter(None, zones), "")
