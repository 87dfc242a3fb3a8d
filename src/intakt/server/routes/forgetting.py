"""Forgetting a subject. Values travel in bodies only, since addresses reach logs."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, StrictBool, StrictInt, StrictStr

from intakt.api.privacy import RemnantsError
from intakt.api.remote import forgetting
from intakt.server.context import Server
from intakt.server.guards import SignedIn
from intakt.server.problems import problem
from intakt.server.shapes import exactly

router = APIRouter(prefix="/v1", tags=["datasets"])


class Named(BaseModel):
    model_config = ConfigDict(extra="forbid")
    tenant: str
    subjects: list[dict[str, StrictStr | StrictInt]]
    """For each, the values of the columns that name them."""

    @property
    def texts(self) -> list[dict[str, str]]:
        return [{column: str(value) for column, value in each.items()} for each in self.subjects]


class Forgetting(Named):
    dry_run: StrictBool = False
    remove_unreadable: StrictBool = False


@router.post("/datasets/{dataset}/forgettings", response_model=dict[str, Any])
def forget(dataset: str, asked: Forgetting, person: SignedIn, server: Server) -> Response:
    """Needs `records.forget` and `records.read`. If values may be left, the reply is a 409 with the `doubts`."""
    how = {"dry_run": asked.dry_run, "remove_unreadable": asked.remove_unreadable}
    try:
        return exactly(forgetting.forget(server, person, dataset, asked.tenant, asked.texts, **how))
    except RemnantsError as error:
        return problem(409, str(error), "remnants", doubts=error.report.doubts)


@router.post("/datasets/{dataset}/forgettings/liftings", response_model=dict[str, Any])
def lift(dataset: str, asked: Named, person: SignedIn, server: Server) -> Response:
    """Let later deliveries bring these subjects again."""
    return exactly({"requests": forgetting.lift(server, person, dataset, asked.tenant, asked.texts)})


@router.get("/forgettings", response_model=dict[str, Any])
def requests(person: SignedIn, server: Server, tenant: str | None = None) -> Response:
    """The record of each request, newest first."""
    return exactly({"items": forgetting.requests(server, person, tenant)})
