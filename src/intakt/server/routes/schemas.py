"""Declaring a dataset on a running system."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from intakt.api.config import dataset_spec
from intakt.errors import IntaktError, UsageError
from intakt.ledger import catalog, journal
from intakt.replay import schema_changes
from intakt.server.context import Server
from intakt.server.exact import exactly
from intakt.server.guards import SignedIn
from intakt.server.problems import problem

router = APIRouter(prefix="/v1/dms/schema", tags=["datasets"])
DEEPEST = 8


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
    from intakt.replay import registration

    person.require_staff()
    if server.settings.instance_id not in (None, update.instance_id):
        raise IntaktError("`instance_id` does not name this deployment. Check it, and the server's address.")
    with server.site.session() as db:
        name, store, effect = catalog.canonical_name(db, update.dataset), server.site.store, "released"
        try:
            with db.transaction():
                if update.declaration is None:
                    schema_changes.release(db, name)
                else:
                    spec, acknowledged = (
                        dataset_spec(name, _as_in_yaml(update.declaration)),
                        update.teardown_acknowledged,
                    )
                    effect = registration.register(db, store, name, spec, update.tenant, acknowledged=acknowledged)
        except registration.TeardownError as error:
            return problem(409, str(error), "teardown-needed", **vars(error.account))
        journal.copy_after_commit(db)
    return exactly({"effect": effect, "schema": server.intakt.schema(name)})


def _as_in_yaml(given: Any, depth: int = 0) -> Any:
    """There every scalar is text."""
    if depth > DEEPEST:
        raise UsageError("the schema nests deeper than any declaration does. See docs/datasets.md.")
    if isinstance(given, dict):
        return {name: _as_in_yaml(value, depth + 1) for name, value in given.items()}
    if isinstance(given, list):
        return [_as_in_yaml(value, depth + 1) for value in given]
    return None if given is None else str(given).lower() if isinstance(given, bool) else str(given)
