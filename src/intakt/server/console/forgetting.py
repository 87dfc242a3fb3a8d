"""Forgetting a person, after a preview. The value is posted even for that, since addresses reach logs."""

import secrets
from typing import Annotated

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel

from intakt.access.refusals import ForbiddenError, NotFoundError
from intakt.api.privacy import RemnantsError
from intakt.api.remote import datasets, forgetting
from intakt.errors import SchemaError, UsageError
from intakt.server.console.datasets import about
from intakt.server.console.forms import FieldError, seal
from intakt.server.console.rendering import Text, Visit, go_to

router = APIRouter(include_in_schema=False)


class Asked(BaseModel):
    tenant: str = ""
    column: str = ""
    value: str = ""
    remove_unreadable: bool = False
    action: str = "preview"
    seen: str = ""


@router.get("/datasets/{name}/forget")
def form(visit: Visit, name: str, tenant: Text = None) -> Response:
    return visit.page("forget", **_facts(visit, name, Asked(tenant=tenant or "")))


@router.post("/datasets/{name}/forget")
def act(visit: Visit, name: str, asked: Annotated[Asked, Form()]) -> Response:
    facts, subjects = _facts(visit, name, asked), [{asked.column: asked.value}]
    how = *visit.asker, name, asked.tenant, subjects
    try:
        if asked.action == "lift":
            forgetting.lift(*how)
            return go_to(f"/datasets/{name}/forget", tenant=asked.tenant, done="lifted")
        report = forgetting.forget(*how, dry_run=True, remove_unreadable=asked.remove_unreadable)
        seen = seal(asked.tenant, subjects, asked.remove_unreadable, report)
        if asked.action != "forget" or asked.seen != seen:
            return visit.page("forget", **facts | {"report": report, "seen": seen, "moved": asked.action == "forget"})
        forgetting.forget(*how, dry_run=False, remove_unreadable=asked.remove_unreadable)
    except RemnantsError as error:
        return visit.page("forget", **facts | {"remnants": error.report.doubts})
    except (ForbiddenError, NotFoundError):
        raise
    except (UsageError, SchemaError) as error:
        return visit.page_with(FieldError("value", error), "forget", **facts)
    return go_to(f"/datasets/{name}/forget", tenant=asked.tenant, done="forgotten")


def _facts(visit: Visit, name: str, asked: Asked) -> dict[str, object]:
    _, table = datasets.table_of(*visit.asker, name, asked.tenant or None)
    allowed = [each for each in visit.person.tenants("records.forget") if table.tenant_id in (None, each.id)]
    if not allowed:
        raise ForbiddenError(f"{visit.person.name} lacks records.forget. Ask an administrator to grant it.")
    asked.tenant = asked.tenant or (allowed[0].name if len(allowed) == 1 else "")
    own = [each for each in forgetting.requests(*visit.asker, asked.tenant or None) if each.dataset == table.name]
    # The server keeps a digest of a session's last form. With this in it, that tells nothing of the value.
    shown = {"asked": asked, "tenants": allowed, "requests": own, "salt": secrets.token_hex(16)}
    return about(visit, table) | shown | {"report": None, "seen": "", "moved": False, "remnants": []}
