"""Declaring a dataset on a running system."""

from typing import Any

from intakt.access.caller import Person
from intakt.api.remote.host import Host
from intakt.api.schemas import Schema
from intakt.config.file import dataset_spec
from intakt.errors import UsageError
from intakt.ledger import catalog, journal
from intakt.replay import registration, schema_changes
from intakt.replay.registration import TeardownError as TeardownError

DEEPEST = 8


def update(
    host: Host, person: Person, dataset: str, declaration: Any, tenant: str | None, *, acknowledged: bool
) -> tuple[str, Schema]:
    """Return what became of the dataset. Raise TeardownError if its records cannot be kept, unless `acknowledged`."""
    person.require_staff()
    with host.site.session() as db:
        name, effect = catalog.canonical_name(db, dataset), "released"
        with db.transaction():
            if declaration is None:
                schema_changes.release(db, name)
            else:
                spec = dataset_spec(name, _as_in_yaml(declaration))
                effect = registration.register(db, host.site.store, name, spec, tenant, acknowledged=acknowledged)
        journal.copy_after_commit(db)
    return effect, host.intakt.schema(name)


def _as_in_yaml(given: Any, depth: int = 0) -> Any:
    """There every scalar is text."""
    if depth > DEEPEST:
        raise UsageError("the schema nests deeper than any declaration does. See docs/reference/datasets.md.")
    if isinstance(given, dict):
        return {name: _as_in_yaml(value, depth + 1) for name, value in given.items()}
    if isinstance(given, list):
        return [_as_in_yaml(value, depth + 1) for value in given]
    return None if given is None else str(given).lower() if isinstance(given, bool) else str(given)
