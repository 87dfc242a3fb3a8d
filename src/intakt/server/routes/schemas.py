"""Declaring a dataset on a running system."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from intakt.errors import IntaktError
from intakt.server.context import Server
from intakt.server.guards import SignedIn
from intakt.server.problems import problem
from intakt.server.shapes import exactly

router = APIRouter(prefix="/v1/dms/schema", tags=["datasets"])


class SchemaUpdate(BaseModel):
    model_config = ConfigDict(extra="forbid")
    dataset: str
    declaration: dict[str, Any] | None = Field(alias="schema")
    """What `intakt.yaml` would hold under the dataset's name. Null hands the dataset back to that file."""
    tenant: str | None = None
    """Whose a new dataset is, unless it is shared."""
    instance_id: str | None = None
    teardown_acknowledged: StrictBool = False


@router.post("/update", response_model=dict[str, Any])
def update_schema(update: SchemaUpdate, person: SignedIn, server: Server) -> Response:
    """For staff. A change that cannot keep the stored records gets a 409 with an account of what it would destroy."""
    from intakt.api.remote import schemas

    person.require_staff()
    if server.settings.instance_id not in (None, update.instance_id):
        raise IntaktError("`instance_id` does not name this deployment. Check it, and the server's address.")
    try:
        effect, schema = schemas.update(
            server, person, update.dataset, update.declaration, update.tenant, acknowledged=update.teardown_acknowledged
        )
    except schemas.TeardownError as error:
        return problem(409, str(error), "teardown-needed", **vars(error.account))
    return exactly({"effect": effect, "schema": schema})
