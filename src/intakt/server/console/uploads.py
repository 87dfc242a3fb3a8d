"""Files of an organisation's own entries."""

import re
from hashlib import sha256
from typing import Any

from fastapi import APIRouter, Response, UploadFile

from intakt.api.remote import entries
from intakt.api.remote.entries import Unwritten
from intakt.errors import InputError, UsageError
from intakt.server.console.entries import UPLOAD_QUESTIONS, Filled, Pack, farm_timezone
from intakt.server.console.forms import FieldError
from intakt.server.console.rendering import Text, Visit, go_to
from intakt.server.context import Syncs
from intakt.server.limits import takes_up_to
from intakt.server.routes.entries import UPLOAD_BYTES
from intakt.server.shapes import Id

router = APIRouter(include_in_schema=False)


@router.get("/uploads")
def upload_list(visit: Visit, syncs: Syncs, tenant: str, pack: Pack, after: Text = None) -> Response:
    typed = {"timezone": farm_timezone(visit, syncs, tenant)}
    return visit.page("uploads", **_facts(visit, tenant, pack, after), typed=typed)


@router.post("/uploads")
@takes_up_to(UPLOAD_BYTES)
def upload_file(visit: Visit, tenant: str, pack: Pack, file: UploadFile, filled: Filled) -> Response:
    return _enter(visit, tenant, pack, (file.filename or "upload")[-255:], file.file.read(), filled=filled)


@router.get("/uploads/{delivery_id}")
def question(visit: Visit, tenant: str, pack: Pack, delivery_id: Id) -> Response:
    if not (asking := _asking(visit, tenant, delivery_id)):
        return _to_list(visit, tenant)
    typed = {name: str(asking.options[name]) for name in UPLOAD_QUESTIONS if asking.options.get(name)}
    typed |= {name: value for name, value in asking.options.get("extra", {}).items() if name in UPLOAD_QUESTIONS}
    facts = _facts(visit, tenant, pack, None) | {"asking": asking, "typed": typed}
    return visit.page("uploads", **facts, fault=_fault(asking.name, asking.error))


@router.post("/uploads/{delivery_id}")
def answer(visit: Visit, tenant: str, pack: Pack, delivery_id: Id, filled: Filled) -> Response:
    if not (asking := _asking(visit, tenant, delivery_id)):
        return _to_list(visit, tenant)
    return _enter(visit, tenant, pack, asking.name, entries.content_of(visit.server, tenant, asking), filled=filled)


@router.post("/uploads/{delivery_id}/delete")
def remove_upload(visit: Visit, tenant: str, delivery_id: Id) -> Response:
    if _asking(visit, tenant, delivery_id):
        entries.discard(*visit.asker, tenant, delivery_id)
    else:
        entries.delete_upload(*visit.asker, tenant, delivery_id)
    return _to_list(visit, tenant)


def _enter(visit: Visit, tenant: str, pack: str, name: str, content: bytes, *, filled: dict[str, str]) -> Response:
    options = {option: filled[option] for option in UPLOAD_QUESTIONS if option in filled}
    try:
        report = entries.enter(*visit.asker, tenant, pack, content, options, name)
    except (InputError, UsageError) as error:
        digest = sha256(content).hexdigest()
        kept = next((each for each in entries.unwritten(*visit.asker, tenant) if each.sha256 == digest), None)
        fault = _fault(name, str(error))
        facts = _facts(visit, tenant, pack, None) | {"asking": kept if fault.field != "file" else None}
        return visit.page_with(fault, "uploads", **facts, typed=options)
    return go_to(f"/jobs/{report.job}") if report.job else _to_list(visit, tenant, known=1)


def _facts(visit: Visit, tenant: str, pack: str, after: str | None) -> dict[str, Any]:
    unwritten = entries.unwritten(*visit.asker, tenant)
    return {
        "tenant": tenant,
        "page": entries.uploads(*visit.asker, tenant, after),
        "fields": entries.form(pack),
        "faults": {each.delivery: _fault(each.name, each.error) for each in unwritten},
        "asking": None,
    }


def _asking(visit: Visit, tenant: str, delivery: int) -> Unwritten | None:
    return next((each for each in entries.unwritten(*visit.asker, tenant) if each.delivery == delivery), None)


def _fault(name: str, error: str) -> FieldError:
    """Its field is the option that answers it, or else the file."""
    for field, (sign, said) in UPLOAD_QUESTIONS.items():
        if re.search(sign, error):
            return FieldError(field, f"nothing of {name} is stored yet: {said}")
    return FieldError("file", f"nothing of {name} was stored: {error.removeprefix(f'{name}: ')}")


def _to_list(visit: Visit, tenant: str, **query: int) -> Response:
    return go_to("/uploads", tenant=tenant, pack=visit.request.query_params.get("pack"), **query)
